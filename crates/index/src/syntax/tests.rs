use proptest::prelude::*;

use super::scan::Definition;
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
    let scanned = scan_definitions(Language::of_file(path, source).unwrap(), source);
    for symbol in outline.symbols.iter().filter(|symbol| symbol.kind != "impl") {
        let expected = Definition { row: symbol.line as usize - 1, name: &symbol.name };
        assert!(scanned.contains(&expected), "the scan missed {symbol}: {scanned:?}");
    }
}

#[test]
fn python() {
    let source = r"import os, a.b as c
from . import (
  d,  # e
)
MAX = 1
class A(B):
    @cached
    async def f(
        self,
    ) -> int:
        x = 1
";
    check("a.py", source, &["os", "a.b", ".d"], "variable MAX, class A, method A.f");
    let shown = outline(Path::new("a.py"), source.as_bytes()).unwrap().to_string();
    assert_eq!(shown, "imports: os, a.b, .d\n5-5: MAX = 1\n6-11: class A(B)\n  8-11: async def f(self) -> int");
}

#[test]
fn typescript_and_javascript() {
    let source = r"import { a } from './a';
export interface I {
  m(): void;
}
export type T = 1;
export const V = () => <p/>;
export default class C {
  private async run<X>(x: X) {
    const y = 1;
  }
}
";
    check("a.tsx", source, &["./a"], "interface I, method I.m, type T, function V, class C, method C.run");
    let source = r"const fs = require('fs');
function* $g() {}
exports.h = function () {};
const o = {
  k: async (x) => x,
};
";
    check("a.js", source, &["fs"], "function $g, function h, variable o, method o.k");
    check("b.js", "class A {\n  #hidden() {}\n}\n", &[], "class A, method A.hidden");
}

#[test]
fn go() {
    let source = r#"package a
import (
	f "fmt"
)
const (
	Max = 1
)
type L[T any] struct{}
func (l *L[T]) Len() int { var n int; return n }
func New() {}
"#;
    check("a.go", source, &["fmt"], "constant Max, struct L, method L.Len, function New");
}

#[test]
fn rust() {
    let source = r"use a::{self, b::{C as D},
 e};
mod m;
pub(crate) struct S<T>(T);
impl<T> Tr for S<T> {
    pub const unsafe fn f() {}
}
static mut N: u8 = 0;
macro_rules! mac { () => {} }
";
    check("a.rs", source, &["a", "a::b::C", "a::e", "self::m"], "struct S, impl S, method S.f, variable N, macro mac");
}

#[test]
fn java_kotlin_and_c_sharp() {
    let source = r"import static a.B.c;
public final class A {
  static final int N = 1;
  public A() {}
  @Override
  List<T> all(int n) { return f(n); }
}
";
    check("A.java", source, &["a.B.c"], "class A, variable A.N, method A.A, method A.all");
    let source = r"import a.B
data class A(val x: Int) {
    fun f() {}
}
interface I
object O
fun <T> List<T>.second() = this[1]
const val N = 1
typealias S = String
";
    check("a.kt", source, &["a.B"], "class A, method A.f, interface I, object O, function second, variable N, type S");
    let source = r"using A.B;
namespace N {
  public record R(int X);
  class C {
    public int P { get; }
    public async Task<T> Get<T>() {}
  }
}
";
    check("a.cs", source, &["A.B"], "namespace N, class N.R, class N.C, property C.P, method C.Get");
}

#[test]
fn c_and_cpp() {
    let source = r"#include <a/b.h>
#define N 1
struct page {};
typedef void (*cb)(int);
static struct page *
get(int n)
{
	int x = f(n);
}
int put(void);
";
    check("a.c", source, &["a/b.h"], "macro N, struct page, type cb, function get, declaration put");
    let source = r"namespace n {
template <class T> class A : B {
  int size() const { return 0; }
};
const T& A<T>::at(int i) {}
}
";
    check("a.cc", source, &[], "namespace n, class n.A, method A.size, method A.at");
    check("a.h", "class DB_EXPORT Slice {\n  bool empty();\n};\n", &[], "class Slice, declaration Slice.empty");
}

#[test]
fn ruby_php_and_shell() {
    let source = r"require 'a'
module M
  class X::A < B
    N = 1
    def self.ok?; end
  end
end
";
    check("a.rb", source, &["a"], "module M, class M.A, constant A.N, method A.ok?");
    let source = r"<?php
use A\B;
final class C {
  const N = 1;
  public static function f() {}
}
function g() {}
";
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
        let leads = [(Language::Python, "async def"), (Language::Rust, "pub(super) fn"), (Language::C, "int")];
        for (language, lead) in leads {
            let text = format!("{noise}\n{lead} {name}(");
            prop_assert_eq!(scan_definitions(language, &text).pop().map(|found| found.name), Some(name.as_str()));
        }
    }
}
