//! Finds the credentials that a workspace holds, so that they can be scrubbed if a command prints them.

use std::fs;
use std::path::{Path, PathBuf};

use shiftboss_core::{is_secret_file, is_secret_name};

const DEEPEST_FOLDER: usize = 3;
const MOST_FOLDERS: usize = 500;
const LARGEST_FILE: u64 = 256 * 1024;
const NOT_ENTERED: &[&str] = &["node_modules", "target", "vendor", "venv", "build", "dist", "__pycache__"];
/// How vendors' keys begin, whatever their variables are called.
const KEY_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "eyJ",
];

pub fn secrets_in(workspace: &Path) -> Vec<String> {
    let read = |path: PathBuf| fs::read(&path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let small = |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST_FILE);
    let files = env_files(workspace).into_iter().filter(small).filter_map(read);
    let mut secrets: Vec<String> = files.flat_map(|text| from_settings(&text)).collect();
    // A remote's address can hold a token, and CI systems leave one in a header.
    for (name, value) in
        Some(workspace.join(".git/config")).filter(small).and_then(read).iter().flat_map(|text| settings(text))
    {
        match name.to_lowercase().as_str() {
            "extraheader" => secrets.extend(value.rsplit(' ').next().map(str::to_owned)),
            _ => secrets.extend(in_address(value)),
        }
    }
    secrets
}

/// Those near the root, ignored or not.
fn env_files(workspace: &Path) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![(workspace.to_owned(), 0)], Vec::new());
    let mut next = 0;
    while let Some((folder, depth)) = folders.get(next).filter(|_| next < MOST_FOLDERS).cloned() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_env = name == ".envrc" || name.contains(".env") && is_secret_file(Path::new(&name));
                files.extend(is_env.then(|| entry.path()));
            } else if depth < DEEPEST_FOLDER && !name.starts_with('.') && !NOT_ENTERED.contains(&name.as_str()) {
                folders.push((entry.path(), depth + 1));
            }
        }
        next += 1;
    }
    files
}

/// `NAME=value` lines, with `export`, quotes and comments. A quoted value may span lines.
fn settings(text: &str) -> Vec<(&str, &str)> {
    let (mut rest, mut found) = (text.trim_start_matches('\u{feff}'), Vec::new());
    while !rest.is_empty() {
        let line = rest.lines().next().unwrap_or_default();
        let mut used = line.len();
        if let Some((name, value)) = line.split_once('=') {
            let start = line.len() - value.trim_start().len();
            let quote = rest[start..].chars().next().filter(|first| matches!(first, '"' | '\''));
            let quoted = quote.and_then(|quote| rest[start + 1..].split_once(quote)).map(|(inside, _)| inside);
            used = used.max(quoted.map_or(0, |inside| start + inside.len() + 2));
            // A line that is commented out often holds a key that still works.
            let name = name.split_whitespace().last().unwrap_or_default().trim_start_matches('#');
            found.push((name, quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or_default().trim())));
        }
        rest = rest[used..].trim_start();
    }
    found
}

fn from_settings(text: &str) -> Vec<String> {
    let secret = |(name, value): (&str, &str)| -> Vec<String> {
        if value.contains("://") && !value.contains('\n') {
            return in_address(value);
        }
        let is_key = KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix)) && value.len() >= 16;
        let lines = value
            .lines()
            .flat_map(|line| line.split("\\n"))
            .filter(|line| !line.starts_with("-----") && !is_ordinary(line));
        lines.filter(|_| is_key || is_secret_name(name) || looks_random(value)).map(str::to_owned).collect()
    };
    settings(text).into_iter().flat_map(secret).collect()
}

/// The password, and tokens in the path or the query. They are taken as written, which a URL parser would not do.
fn in_address(value: &str) -> Vec<String> {
    let Some((_, rest)) = value.split_once("://") else { return Vec::new() };
    let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let password =
        user.split_once(':').map_or(Some(user).filter(|user| user.len() >= 20), |(_, password)| Some(password));
    let tokens = rest.split(['/', '?', '&']).skip(1).filter_map(|part| match part.split_once('=') {
        Some((name, value)) => Some(value).filter(|value| is_secret_name(name) || looks_random(value)),
        None => Some(part).filter(|part| looks_random(part)),
    });
    password.into_iter().chain(tokens).filter(|secret| !is_ordinary(secret)).map(str::to_owned).collect()
}

/// A word, a number, a path or a reference. Replacing `postgres` everywhere would make the code unreadable.
fn is_ordinary(value: &str) -> bool {
    let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
    value.len() < 12 && (all(u8::is_ascii_lowercase) || all(u8::is_ascii_digit))
        || ["./", "~/", "${", "$("].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && !looks_random(value)
}

fn looks_random(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let one_run = value.split(['-', '_', '.', '/', ':', ',', ' ']).any(|part| part.len() >= 20);
    one_run && has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn secrets_are_told_from_ordinary_settings() {
        let text = "\u{feff}export API_KEY=abc123def456 # mine\r\nDB_PASSWORD=postgres\nHOST=db.internal.example.com\n\
                    DATABASE_URL='postgres://app:s3cr3t^pa|ss@db/app?api_key=in-the-query'\nKEY_PATH=/etc/app/key.pem\nTOKEN_URL=https://example.com/token\n\
                    # OLD_TOKEN = \"was-good-once\"\nSTRIPE=sk_live_0123456789\nSESSION=Zx81kQp0Lm3Vb7Nc2Ws9Ee\n\
                    PRIVATE_KEY=\"-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----\"\nEMPTY_SECRET=\n";
        let expected = [
            "abc123def456",
            "s3cr3t^pa|ss",
            "in-the-query",
            "was-good-once",
            "sk_live_0123456789",
            "Zx81kQp0Lm3Vb7Nc2Ws9Ee",
            "MIIEvQIBADANBg",
        ];
        assert_eq!(from_settings(text), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_found_stands_in_the_text(text in "(KEY|=|\"|'|\n|\r\n| |#|é|abc-123456){0,24}") {
            prop_assert!(from_settings(&text).iter().all(|secret| text.contains(secret)));
        }
    }
}
