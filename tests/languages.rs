//! Symbols in published code, for each language.

use std::path::{Path, PathBuf};

use crate::support::{Rig, assert_contains, installed};

/// A file, a name that it defines, part of that definition's signature, and something that it imports.
#[rustfmt::skip]
const CASES: [(&str, &str, &str, &str); 14] = [
    ("sources/node-gyp/gyp/pylib/gyp/common.py", "OrderedSet.discard", "def discard(self, key)", "filecmp"),
    ("sources/node-gyp/lib/find-python.js", "PythonFinder.checkCommand", "checkCommand (command)", "semver"),
    ("sources/react-native-reanimated/src/interpolation.ts", "clamp", "value: number, min: number", "./errors"),
    ("sources/react-native-gesture-handler/src/components/GestureButtons.tsx", "InnerRectButton.render", "render()", "react"),
    ("/usr/lib/go/src/strings/builder.go", "Builder.Grow", "(b *Builder) Grow(n int)", "unsafe"),
    (concat!(env!("CARGO_MANIFEST_DIR"), "/crates/core/src/tool.rs"), "ToolOutput::error", "fn error(", "serde"),
    ("sources/react-native-reanimated/android/src/main/java/com/swmansion/reanimated/NodesManager.java", "NodesManager.measure", "float[] measure(int viewTag)", "java.util.Set"),
    ("sources/bufferutil/src/bufferutil.c", "Unmask", "napi_value Unmask(napi_env env", "node_api.h"),
    ("sources/react-native-reanimated/Common/cpp/worklets/Tools/AsyncQueue.cpp", "AsyncQueue::push", "push(std::function", "utility"),
    ("sources/node-gyp/lib/Find-VisualStudio.cs", "Main.JsonString", "string JsonString(string s)", "System.Text"),
    ("sources/react-native-reanimated/scripts/reanimated_utils.rb", "find_config", "def find_config", ""),
    ("sources/flatted/php/flatted.php", "Flatted::stringify", "function stringify($value", ""),
    ("sources/react-native-gesture-handler/android/src/main/java/com/swmansion/gesturehandler/core/PinchGestureHandler.kt", "PinchGestureHandler.activate", "fun activate(force: Boolean)", "android.view.MotionEvent"),
    ("node/lib/node_modules/npm/lib/utils/completion.sh", "_npm_completion", "_npm_completion", ""),
];

#[test]
fn definitions_and_imports_are_found_in_real_code() {
    let rig = Rig::native([]);
    let name_of = |file: &str| Path::new(file).file_name().unwrap().to_str().unwrap().to_owned();
    for (file, ..) in CASES {
        let source = if file.starts_with('/') { PathBuf::from(file) } else { installed(file) };
        std::fs::copy(source, rig.workspace.join(name_of(file))).unwrap();
    }
    for (file, name, signature, import) in CASES {
        let found = rig.shiftboss(&["def", "--json", name]).objects();
        let ours =
            found.iter().find(|symbol| symbol["path"] == name_of(file)).unwrap_or_else(|| panic!("{name}: {found:?}"));
        assert_contains(ours["signature"].as_str().unwrap(), signature);
        let line = rig.read(name_of(file)).lines().nth(ours["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned();
        assert_contains(&line, signature);

        let outline = &rig.shiftboss(&["outline", "--json", &name_of(file)]).objects()[0];
        assert_contains(&outline["imports"].to_string(), import);
        assert!(outline["symbols"].as_array().unwrap().iter().any(|symbol| symbol["line"] == ours["line"]), "{name}");
    }
    let uses = rig.shiftboss(&["refs", "--json", "Unmask"]).objects();
    assert_eq!(uses.len(), 1, "{uses:?}");
    assert_contains(uses[0]["text"].as_str().unwrap(), "napi_create_function");
}
