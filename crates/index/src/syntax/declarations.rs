//! Which syntax nodes define a name. Matching on node kinds needs no tags query, and one of those can take longer to
//! compile than a whole command may.

use std::iter::successors;

use tree_sitter::Node;

use crate::language::Language::{self, *};

pub(super) struct Declaration<'t> {
    pub kind: &'static str,
    pub name: Node<'t>,
    /// The type of a method that is written outside it, as in Go and C++.
    pub owner: Option<Node<'t>>,
}

pub(super) fn declaration<'t>(language: Language, node: Node<'t>, text: &str) -> Option<Declaration<'t>> {
    let field = |name| node.child_by_field_name(name);
    let named = |kind, name: Option<Node<'t>>| Some(Declaration { kind, name: name?, owner: None });
    let plain = |name: Option<Node<'t>>| name.filter(|name| matches!(name.kind(), "identifier" | "constant"));
    let kind = match (language, node.kind()) {
        (C | Cpp, _) => return c_declaration(node),
        (Python, "assignment") => return named("variable", plain(field("left"))),
        (Python, "type_alias_statement") => return named("type", field("left").map(innermost_first)),
        (Ruby, "assignment") => return named("constant", field("left").filter(|left| left.kind() == "constant")),
        (Ruby, "class" | "module") => {
            let name = field("name").map(|name| name.child_by_field_name("name").unwrap_or(name));
            return named(if node.kind() == "class" { "class" } else { "module" }, name);
        }
        (Rust, "impl_item") => {
            let inner = |node: &Node<'t>| node.child_by_field_name("type").or(node.child_by_field_name("name"));
            return named("impl", successors(field("type"), inner).last());
        }
        (Rust, "mod_item") if field("body").is_none() => return None,
        (Go, "method_declaration") => {
            let owner = field("receiver")?.named_child(0)?.child_by_field_name("type").map(innermost_first);
            return Some(Declaration { kind: "method", name: field("name")?, owner });
        }
        (Go, "type_spec") => match field("type")?.kind() {
            "struct_type" => "struct",
            "interface_type" => "interface",
            _ => "type",
        },
        (JavaScript | TypeScript, "variable_declarator") => {
            let value = field("value");
            if value.is_some_and(|value| text.get(value.byte_range()).is_some_and(|code| code.starts_with("require(")))
            {
                return None;
            }
            return named(if is_function(value) { "function" } else { "variable" }, plain(field("name")));
        }
        (JavaScript | TypeScript, "assignment_expression") if is_function(field("right")) => {
            return named("function", field("left")?.child_by_field_name("property"));
        }
        (JavaScript | TypeScript, "pair" | "field_definition" | "public_field_definition")
            if is_function(field("value")) =>
        {
            return named("method", field("key").or(field("property")).or(field("name")));
        }
        (Java, "field_declaration" | "constant_declaration") => {
            return named("variable", field("declarator")?.child_by_field_name("name"));
        }
        (CSharp, "field_declaration") => {
            let declarator = child_of_kind(child_of_kind(node, "variable_declaration")?, "variable_declarator")?;
            return named("variable", declarator.child_by_field_name("name"));
        }
        (TypeScript, "property_identifier") if node.parent()?.kind() == "enum_body" => {
            return named("constant", Some(node));
        }
        (Kotlin, "enum_entry") => return named("constant", child_of_kind(node, "identifier")),
        (CSharp, "property_declaration") => "property",
        (Php, "const_element") => return named("constant", node.named_child(0)),
        (Kotlin, "property_declaration") => {
            return named("variable", child_of_kind(child_of_kind(node, "variable_declaration")?, "identifier"));
        }
        (Kotlin, "type_alias") => return named("type", child_of_kind(node, "identifier")),
        (Kotlin, "class_declaration") if child_of_kind(node, "interface").is_some() => "interface",
        (_, kind) => kind_with_name_field(kind)?,
    };
    named(kind, field("name"))
}

/// The grammars agree on most of these kinds, and no two use one differently.
fn kind_with_name_field(node_kind: &str) -> Option<&'static str> {
    Some(match node_kind {
        "function_definition" | "function_declaration" | "function_item" | "function_signature_item" => "function",
        "function_signature" | "generator_function_declaration" | "local_function_statement" | "method" => "function",
        "method_definition" | "method_declaration" | "method_signature" | "abstract_method_signature" => "method",
        "method_elem" | "singleton_method" | "constructor_declaration" => "method",
        "class_definition" | "class_declaration" | "abstract_class_declaration" | "record_declaration" => "class",
        "interface_declaration" | "annotation_type_declaration" => "interface",
        "struct_item" | "struct_declaration" | "union_item" => "struct",
        "enum_item" | "enum_declaration" => "enum",
        "trait_item" | "trait_declaration" => "trait",
        "type_item" | "type_alias" | "type_alias_declaration" | "delegate_declaration" => "type",
        "const_item" | "const_spec" | "enum_variant" | "enum_constant" | "enum_member_declaration" => "constant",
        "enum_assignment" => "constant",
        "static_item" | "var_spec" => "variable",
        "mod_item" => "module",
        "internal_module" | "namespace_declaration" => "namespace",
        "object_declaration" => "object",
        "macro_definition" => "macro",
        _ => return None,
    })
}

fn c_declaration(node: Node) -> Option<Declaration> {
    let has_body = || node.child_by_field_name("body").is_some();
    let (kind, field) = match node.kind() {
        "function_definition" => ("function", "declarator"),
        "declaration" | "field_declaration" if declarators(node).any(is_prototype) => ("declaration", "declarator"),
        "declaration" if declarators(node).any(|part| part.kind() == "init_declarator") => ("variable", "declarator"),
        "type_definition" => ("type", "declarator"),
        "struct_specifier" | "union_specifier" if has_body() => ("struct", "name"),
        "class_specifier" if has_body() => ("class", "name"),
        "enum_specifier" if has_body() => ("enum", "name"),
        "enumerator" => ("constant", "name"),
        "preproc_def" | "preproc_function_def" => ("macro", "name"),
        "alias_declaration" => ("type", "name"),
        "namespace_definition" => ("namespace", "name"),
        _ => return None,
    };
    let mut name = if field == "name" { node.child_by_field_name(field)? } else { declarators(node).last()? };
    let mut owner = None;
    while let Some(inner) = name.child_by_field_name("name") {
        owner = name.child_by_field_name("scope").map(innermost_first).or(owner);
        name = inner;
    }
    Some(Declaration { kind, name, owner })
}

/// C wraps a name in a declarator for each pointer, array and parameter list. These are they, down to the name.
fn declarators(node: Node) -> impl Iterator<Item = Node> {
    successors(node.child_by_field_name("declarator"), |outer| match outer.kind() {
        "parenthesized_declarator" | "reference_declarator" => outer.named_child(0),
        _ => outer.child_by_field_name("declarator"),
    })
}

/// As opposed to a pointer to a function.
fn is_prototype(declarator: Node) -> bool {
    declarator.kind() == "function_declarator"
        && declarator.child_by_field_name("declarator").is_some_and(|name| name.kind() != "parenthesized_declarator")
}

fn is_function(value: Option<Node>) -> bool {
    value.is_some_and(|value| matches!(value.kind(), "arrow_function" | "function_expression" | "generator_function"))
}

/// The `List` of `*List[T]`.
fn innermost_first(node: Node) -> Node {
    successors(Some(node), |node| node.named_child(0)).last().unwrap_or(node)
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}
