use proptest::prelude::*;

use super::*;
use crate::testing::{code_like, seeded};

const EXTENSIONS: [&str; 13] = ["py", "ts", "js", "go", "rs", "java", "c", "cc", "cs", "rb", "php", "kt", "sh"];

/// Checks the outline, and that the line scan finds each name in it.
#[track_caller]
fn check(path: &str, source: &str, imports: &[&str], symbols: &str) {
    let outline = outline(Path::new(path), source.as_bytes()).unwrap();
    let described = outline.symbols.iter().map(|symbol| match &symbol.parent {
        Some(parent) => format!("{} {parent}.{}", symbol.kind, symbol.name),
        None => format!("{} {}", symbol.kind, symbol.name),
    });
    assert_eq!(described.collect::<Vec<_>>().join(", "), symbols);
    assert_eq!(outline.imports, imports);
    let scanned = scan_definitions(Language::of_path(path).unwrap(), source);
    for symbol in outline.symbols.iter().filter(|symbol| symbol.kind != "impl") {
        let expected = Definition { row: symbol.line as usize - 1, name: &symbol.name };
        assert!(scanned.contains(&expected), "the scan missed {symbol}: {scanned:?}");
    }
}

#[test]
fn python() {
    let source = "import os, a.b as c\nfrom . import (\n  d,  # e\n)\nMAX = 1\nclass A(B):\n    @cached\n    async def f(\n        self,\n    ) -> int:\n        x = 1\n";
    check("a.py", source, &["os", "a.b", ".d"], "variable MAX, class A, method A.f");
    let shown = outline(Path::new("a.py"), source.as_bytes()).unwrap().to_string();
    assert_eq!(shown, "imports: os, a.b, .d\n5-5: MAX = 1\n6-11: class A(B)\n  8-11: async def f(self) -> int");
}

#[test]
fn typescript_and_javascript() {
    let source = "import { a } from './a';\nexport interface I {\n  m(): void;\n}\nexport type T = 1;\nexport const V = () => <p/>;\nexport default class C {\n  private async run<X>(x: X) {\n    const y = 1;\n  }\n}\n";
    check("a.tsx", source, &["./a"], "interface I, method I.m, type T, function V, class C, method C.run");
    let source = "const fs = require('fs');\nfunction* $g() {}\nexports.h = function () {};\nconst o = {\n  k: async (x) => x,\n};\n";
    check("a.js", source, &["fs"], "function $g, function h, variable o, method o.k");
}

#[test]
fn go() {
    let source = "package a\nimport (\n\tf \"fmt\"\n)\nconst (\n\tMax = 1\n)\ntype L[T any] struct{}\nfunc (l *L[T]) Len() int { var n int; return n }\nfunc New() {}\n";
    check("a.go", source, &["fmt"], "constant Max, struct L, method L.Len, function New");
}

#[test]
fn rust() {
    let source = "use a::{self, b::{C as D},\n e};\nmod m;\npub(crate) struct S<T>(T);\nimpl<T> Tr for S<T> {\n    pub const unsafe fn f() {}\n}\nstatic mut N: u8 = 0;\nmacro_rules! mac { () => {} }\n";
    check("a.rs", source, &["a", "a::b::C", "a::e", "self::m"], "struct S, impl S, method S.f, variable N, macro mac");
}

#[test]
fn java_kotlin_and_c_sharp() {
    let source = "import static a.B.c;\npublic final class A {\n  static final int N = 1;\n  public A() {}\n  @Override\n  List<T> all(int n) { return f(n); }\n}\n";
    check("A.java", source, &["a.B.c"], "class A, variable A.N, method A.A, method A.all");
    let source = "import a.B\ndata class A(val x: Int) {\n    fun f() {}\n}\ninterface I\nobject O\nfun <T> List<T>.second() = this[1]\nconst val N = 1\ntypealias S = String\n";
    check("a.kt", source, &["a.B"], "class A, method A.f, interface I, object O, function second, variable N, type S");
    let source = "using A.B;\nnamespace N {\n  public record R(int X);\n  class C {\n    public int P { get; }\n    public async Task<T> Get<T>() {}\n  }\n}\n";
    check("a.cs", source, &["A.B"], "namespace N, class N.R, class N.C, property C.P, method C.Get");
}

#[test]
fn c_and_cpp() {
    let source = "#include <a/b.h>\n#define N 1\nstruct page {};\ntypedef void (*cb)(int);\nstatic struct page *\nget(int n)\n{\n\tint x = f(n);\n}\nint put(void);\n";
    check("a.c", source, &["a/b.h"], "macro N, struct page, type cb, function get, declaration put");
    let source = "namespace n {\ntemplate <class T> class A : B {\n  int size() const { return 0; }\n};\nconst T& A<T>::at(int i) {}\n}\n";
    check("a.cc", source, &[], "namespace n, class n.A, method A.size, method A.at");
}

#[test]
fn ruby_php_and_shell() {
    let source = "require 'a'\nmodule M\n  class X::A < B\n    N = 1\n    def self.ok?; end\n  end\nend\n";
    check("a.rb", source, &["a"], "module M, class M.A, constant A.N, method A.ok?");
    let source =
        "<?php\nuse A\\B;\nfinal class C {\n  const N = 1;\n  public static function f() {}\n}\nfunction g() {}\n";
    check("a.php", source, &["A\\B"], "class C, constant C.N, method C.f, function g");
    check("a.sh", ". ./lib.sh\nset-up() { :; }\nfunction run { :; }\n", &["./lib.sh"], "function set-up, function run");
}

#[test]
fn deep_nesting_and_unknown_languages_do_no_harm() {
    let source = format!("x = {}{}\n", "[".repeat(20_000), "]".repeat(20_000));
    assert_eq!(outline(Path::new("a.py"), source.as_bytes()).unwrap().symbols.len(), 1);
    assert_eq!(outline(Path::new("notes.txt"), b"def f(): pass"), None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn scans_report_only_what_is_in_the_text(text in code_like()) {
        let lines: Vec<_> = text.lines().collect();
        for language in EXTENSIONS.map(|extension| Language::of_path(&format!("a.{extension}")).unwrap()) {
            for Definition { row, name } in scan_definitions(language, &text) {
                prop_assert!(!name.is_empty() && lines[row].as_bytes().as_ptr_range().contains(&name.as_ptr()));
            }
            prop_assert!(scan_imports(language, &text).iter().all(|import| import.lines().count() == 1));
        }
    }

    #[test]
    fn symbols_lie_within_any_text(text in code_like(), extension in prop::sample::select(&EXTENSIONS[..])) {
        for symbol in outline(Path::new(&format!("a.{extension}")), text.as_bytes()).unwrap().symbols {
            prop_assert!(symbol.line <= symbol.end_line && symbol.end_line as usize <= text.lines().count());
            prop_assert!(!symbol.signature.contains('\n'));
        }
    }

    #[test]
    fn a_definition_is_found_whatever_precedes_it(noise in code_like(), name in "x[a-zA-Z0-9_é]{1,20}") {
        for (language, lead) in [(Language::Python, "async def"), (Language::Rust, "pub(super) fn"), (Language::C, "int")] {
            let text = format!("{noise}\n{lead} {name}(");
            prop_assert_eq!(scan_definitions(language, &text).pop().map(|found| found.name), Some(name.as_str()));
        }
    }
}
