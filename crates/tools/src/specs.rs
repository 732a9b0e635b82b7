//! How the tools are described to a model, and how its arguments are read.

use serde_json::{Map, Value, json};
use shiftboss_core::text::nearest;
use shiftboss_core::{ToolCall, ToolSpec};

use crate::ToolResult;

/// A name, a JSON type and a description. A name that ends in `?` is optional.
type Parameter = (&'static str, &'static str, &'static str);

const PATH: Parameter = ("path", "string", "Relative to the workspace");
const FORCE: Parameter = ("force?", "boolean", "Only after a wrong report of a syntax error");
pub const EDITORS: [&str; 3] = ["edit_file", "write_file", "apply_patch"];

const TOOLS: &[(&str, &str, &[Parameter])] = &[
    (
        "run_command",
        "Run a bash command in the workspace's root, in a sandbox without network or input. Each call is a new shell.",
        &[
            ("command", "string", ""),
            ("timeout?", "integer", "Seconds; default 600"),
            ("background?", "boolean", "Return at once with a job number, as for a server"),
        ],
    ),
    (
        "poll_command",
        "Get a background job's new output and state.",
        &[("job", "integer", ""), ("wait?", "integer", "Seconds to wait for it to exit")],
    ),
    ("stop_command", "End a background job and all that it started.", &[("job", "integer", "")]),
    ("run_tests", "Run the project's tests, the same ones that will judge your work.", &[]),
    (
        "read_log",
        "Page through a long output that was cut short.",
        &[
            ("log", "integer", ""),
            ("offset?", "integer", "First line, from 1"),
            ("pattern?", "string", "Only lines that match this regex"),
        ],
    ),
    (
        "read_file",
        "Read a text file, with line numbers.",
        &[PATH, ("offset?", "integer", "First line, from 1"), ("limit?", "integer", "Number of lines")],
    ),
    (
        "edit_file",
        "Replace old_text, which must match exactly one place in the file, with new_text.",
        &[
            PATH,
            ("old_text", "string", "Without line numbers"),
            ("new_text", "string", ""),
            ("replace_all?", "boolean", "Replace every match"),
            FORCE,
        ],
    ),
    ("write_file", "Create a file, or replace all of it.", &[PATH, ("content", "string", ""), FORCE]),
    (
        "apply_patch",
        "Change, create, delete or rename several files, all or nothing. Takes a unified diff, or blocks of this form:\n\
         path\n<<<<<<< SEARCH\nold lines\n=======\nnew lines\n>>>>>>> REPLACE",
        &[("patch", "string", ""), FORCE],
    ),
    (
        "search",
        "Find the code most relevant to some words, a question or an error message. Best first.",
        &[
            ("query", "string", ""),
            ("limit?", "integer", "Default 8"),
            ("files?", "boolean", "List files, without their text"),
        ],
    ),
    (
        "grep",
        "Find the lines that match a regular expression.",
        &[
            ("pattern", "string", ""),
            ("path?", "string", "A file or folder"),
            ("glob?", "string", "Such as *.py"),
            ("ignore_case?", "boolean", ""),
        ],
    ),
    ("list_files", "List the files that match a glob, such as *.py or src/**.", &[("glob", "string", "")]),
    ("find_definition", "Find where a function, type or other symbol is defined.", &[("name", "string", "")]),
    ("find_references", "Find where a symbol is used.", &[("name", "string", "")]),
    ("outline", "List a file's imports and symbols, with signatures and lines.", &[PATH]),
    (
        "repo_map",
        "Show the most important files and their symbols.",
        &[("focus?", "string", "What you are working on"), ("tokens?", "integer", "Its size; default 2000")],
    ),
];

/// The tools of a run. A read-only run has no editors.
pub fn specs(read_only: bool) -> Vec<ToolSpec> {
    let offered = TOOLS.iter().filter(|(name, ..)| !(read_only && EDITORS.contains(name)));
    let spec = |&(name, description, parameters): &(&str, &str, _)| ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: schema(parameters),
        only_looks: only_looks(name),
    };
    offered.map(spec).collect()
}

/// Whether a call to this tool cannot change the workspace.
pub fn only_looks(tool: &str) -> bool {
    crate::lookup::is_lookup(tool) || matches!(tool, "read_file" | "read_log")
}

pub(crate) fn unknown_tool<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format!("there is no tool named `{name}`; did you mean `{}`?", nearest(name, known).unwrap_or_default())
}

fn schema(parameters: &[Parameter]) -> Value {
    let mut properties = Map::new();
    for (name, kind, description) in parameters {
        let property = if description.is_empty() {
            json!({"type": kind})
        } else {
            json!({"type": kind, "description": description})
        };
        properties.insert(name.trim_end_matches('?').to_owned(), property);
    }
    let required: Vec<&str> =
        parameters.iter().map(|parameter| parameter.0).filter(|name| !name.ends_with('?')).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Unknown arguments are ignored, and numbers and flags may come as text, as small models send them.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(&'a Value);

impl<'a> Arguments<'a> {
    pub fn of(call: &'a ToolCall) -> ToolResult<Self> {
        match &call.arguments {
            Value::Object(_) | Value::Null => Ok(Self(&call.arguments)),
            _ => {
                Err("the arguments were cut off or are not a JSON object, so nothing was run. Send the call again"
                    .into())
            }
        }
    }

    pub fn text(self, name: &str) -> ToolResult<&'a str> {
        self.0[name].as_str().ok_or_else(|| format!("the argument `{name}` is required, as a string"))
    }

    pub fn optional_text(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    /// Zero counts as absent.
    pub fn number(self, name: &str) -> Option<usize> {
        let number = self.0[name].as_f64().or_else(|| self.0[name].as_str()?.parse().ok())?;
        (number >= 1.0).then_some(number as usize)
    }

    pub fn flag(self, name: &str) -> bool {
        self.0[name] == true || self.0[name] == "true"
    }
}
