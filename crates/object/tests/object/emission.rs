use recut_object::{Emission, Symbol, emission, symbols};

use crate::project::{C_COMPILERS, CXX_COMPILERS, Project};

#[test]
fn symbols_are_functions_data_and_imports() {
    let text =
        "static int own; int shared = 1; void needed(int *); void given(void) { needed(&own); }";
    for compiler in C_COMPILERS {
        let mut found =
            symbols(&Project::empty().compile_text(&format!("{compiler} -g"), text)).unwrap();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        let expected = [
            ("given", true, false),
            ("needed", false, false),
            ("own", true, true),
            ("shared", true, false),
        ];
        assert_eq!(
            found,
            expected.map(|(name, defined, local)| Symbol {
                name: name.into(),
                defined,
                local
            })
        );
    }
}

#[test]
fn emission_names_what_a_program_would_notice() {
    let cases = [
        (
            "inline int unused() { return 1; } const int limit = 3; static int zero;",
            None,
            None,
        ),
        ("int visible;", Some("visible"), None),
        (
            "__attribute__((weak)) int fallback = 1;",
            Some("fallback"),
            None,
        ),
        (
            "__attribute__((used)) inline int shared = 1;",
            Some("shared"),
            None,
        ),
        (
            "__attribute__((used)) static void kept() {}",
            None,
            Some(".text"),
        ),
        (
            "int start(); static int value = start();",
            Some(".init_array"),
            Some(".text"),
        ),
        (
            "__attribute__((used, section(\"plugins\"))) static int entry = 1;",
            Some("plugins"),
            None,
        ),
    ];
    let project = Project::empty();
    for compiler in CXX_COMPILERS {
        for (text, exports, code) in cases {
            let object = project.compile_text(&format!("{compiler} -std=c++17 -g"), text);
            let Emission {
                exports: found_exports,
                code: found_code,
            } = emission(&object).unwrap();
            assert_eq!(found_exports.as_deref(), exports, "{compiler}: {text}");
            assert_eq!(
                found_code.as_deref().map(|name| &name[..".text".len()]),
                code,
                "{compiler}: {text}"
            );
        }
    }
    let common = project.compile_text("gcc -fcommon", "int tentative;");
    assert_eq!(
        emission(&common).unwrap().exports.as_deref(),
        Some("tentative")
    );
}
