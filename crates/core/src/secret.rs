use std::fmt;
use std::path::Path;

/// A credential. It cannot be serialised or displayed, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Whether a variable's name says that it holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: &[&str] = &["KEY", "APIKEY", "TOKEN", "PASS", "PASSWD", "PAT", "CREDENTIALS", "CREDENTIAL"];
    let name = name.to_ascii_uppercase();
    name.contains("SECRET")
        || name.contains("PASSWORD")
        || name.split(['_', '-', '.']).any(|word| WORDS.contains(&word))
}

/// Whether a file's name says that it holds credentials. The policy asks before it is read, and the index leaves it out.
pub fn is_secret_file(path: &Path) -> bool {
    const NAMES: &[&str] = &[
        ".netrc",
        ".pgpass",
        ".pypirc",
        ".npmrc",
        ".git-credentials",
        ".htpasswd",
        ".credentials.json",
        "credentials.json",
        "credentials.toml",
        "secrets.json",
        "secrets.yaml",
        "secrets.yml",
        "secrets.toml",
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
    ];
    const ENDINGS: &[&str] = &[".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".tfstate", ".env"];
    const TEMPLATES: &[&str] = &["example", "sample", "template", "dist", "defaults"];
    const FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg", ".kube", ".azure"];

    if path.iter().any(|part| FOLDERS.iter().any(|folder| part == *folder)) {
        return true;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let named =
        NAMES.contains(&name.as_str()) || name.starts_with(".env.") || ENDINGS.iter().any(|end| name.ends_with(end));
    named && !name.split('.').any(|part| TEMPLATES.contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_files_are_told_from_their_templates() {
        for secret in [".env", "api/.env.production", "prod.env", "tls/server.KEY", "/home/u/.ssh/config"] {
            assert!(is_secret_file(Path::new(secret)), "{secret}");
        }
        for plain in [".env.example", "example.env", "src/env.rs", "id_rsa.pub", "keyboard.py", ".envrc"] {
            assert!(!is_secret_file(Path::new(plain)), "{plain}");
        }
    }

    #[test]
    fn secret_names_go_by_whole_words() {
        assert!(["GH_TOKEN", "openai_api_key", "DB_PASSWORD", "CLIENTSECRET"].into_iter().all(is_secret_name));
        assert!(!["PATH", "KEYBOARD", "TOKENIZERS_PARALLELISM"].into_iter().any(is_secret_name));
    }
}
