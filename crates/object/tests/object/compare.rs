//! The comparator is the oracle of every other test, so it must be able to say no.

use recut_object::{Verdict, compare};

use crate::project::{C_COMPILERS, CXX_COMPILERS, Project, assert_different};

/// `«old¦new»` marks what differs between the two texts of a case.
fn texts(case: &str) -> [String; 2] {
    [0, 1].map(|side| {
        let parts = case.split(['«', '»']);
        parts
            .map(|part| part.split('¦').nth(side).unwrap_or(part))
            .collect()
    })
}

fn objects(command: &str, case: &str) -> [Vec<u8>; 2] {
    let project = Project::empty();
    texts(case).map(|text| project.compile_text(command, &text))
}

fn assert_all_different(compilers: [&str; 2], flag_sets: &[&str], cases: &[&str]) {
    for compiler in compilers {
        for flags in flag_sets {
            for case in cases {
                let [old, new] = objects(&format!("{compiler} {flags}"), case);
                let case = format!("{compiler} {flags}: {case}");
                assert_different(&old, &new, &case);
                assert_different(&new, &old, &case);
            }
        }
    }
}

#[track_caller]
fn assert_equivalent(command: &str, case: &str) {
    let [old, new] = objects(command, case);
    assert_eq!(compare(&old, &new), Verdict::Equivalent, "{command}");
    assert_eq!(compare(&new, &old), Verdict::Equivalent, "{command}");
}

#[test]
fn changed_code_and_data_are_different() {
    let cases = [
        "int f(int x) { return x + «1¦2»; }",
        "double f(double x) { return x * «1.5¦2.5»; }",
        "void a(void), b(void); void f(void) { a(); b(); «a¦b»(); }",
        "volatile int v;
         __attribute__((noinline)) static void a(void) { v = 1; }
         __attribute__((noinline)) static void b(void) { v = 2; }
         void f(void) { a(); b(); «a¦b»(); }",
        "volatile int v;
         __attribute__((noinline)) static void a(void) { v = 1; }
         void f(int x) { if («x¦!x») return a(); while (v) v = x; }",
        "const char *f(void) { return \"«one¦two»\"; }",
        "void g(const char *); void f(void) { g(\"«x¦y»\"); g(\"«y¦x»\"); }",
        "int table[] = {1, «2¦3»};",
        "static const int table[] = {1, 5, 2, «7¦8»}; int f(int i) { return table[i]; }",
        "static int a, b; int *f(void) { return &a; } int *g(void) { return &b; } int *h(void) { return &«a¦b»; }",
        "static char buffer[«8¦9»]; char *f(void) { return buffer; }",
        "extern int a, b; int *p[] = {&«a¦b», &«b¦a»};",
        "volatile int v; void f(int i) { switch (i) {
           case «0¦1»: v = 4; break; case «1¦0»: v += 2; break; case 2: v *= 7; break;
           case 3: v ^= 1; break; case 4: v -= 9; break; case 5: v |= 8; } }",
        "__attribute__((used)) static int kept(void) { return «1¦2»; }",
        "«¦__attribute__((used)) static void kept(void) {}» int x;",
        "__attribute__((used, section(\"plugins\"))) static int entry = «1¦2»;",
        "asm(\".text; mov $«1¦2», %eax\"); void f(void) {}",
    ];
    assert_all_different(C_COMPILERS, &["-O0", "-O2"], &cases);
}

#[test]
fn changed_linkage_is_different() {
    let cases = [
        "«¦__attribute__((visibility(\"hidden\")))» void f(void) {}",
        "«¦__attribute__((weak))» void f(void) {}",
        "«¦__attribute__((weak))» void g(void); void f(void) { g(); }",
        "void «f¦g»(void) {}",
        "«¦const» int x = 1;",
        "_Alignas(«8¦64») int x = 1;",
        "__attribute__((section(\"«one¦two»\"))) int x = 1;",
        "volatile int v; __attribute__((constructor(«200¦300»))) static void a(void) { v = 1; }",
    ];
    assert_all_different(C_COMPILERS, &["-O2"], &cases);
}

#[test]
fn the_order_of_initialisers_matters() {
    let case = "volatile int v;
        __attribute__((constructor)) static void «a¦b»(void) { v = «1¦2»; }
        __attribute__((constructor)) static void «b¦a»(void) { v = «2¦1»; }";
    assert_all_different(C_COMPILERS, &["-O0", "-O2 -ffunction-sections"], &[case]);
}

#[test]
fn changed_exception_tables_are_different() {
    let cases = [
        "void g(); void f() { try { g(); } catch («int¦long») {} try { g(); } catch («long¦int») {} }",
        "void g(); void f() «¦noexcept» { g(); asm(\"\"); }",
    ];
    assert_all_different(CXX_COMPILERS, &["-O0", "-O2"], &cases);
}

#[test]
fn a_table_reached_through_a_biased_address_is_not_taken_for_unused() {
    let case =
        "static const int before[8] = {1, 2, 3}, table[8] = {4, 5, «6¦7»}, after[8] = {8, 9};
        int f(long i) { return before[i] + table[i - 2] + after[i]; }";
    assert_all_different(
        C_COMPILERS,
        &["-O2 -fno-pic", "-O2 -fno-pic -fno-omit-frame-pointer"],
        &[case],
    );
}

#[test]
fn changed_positions_are_different() {
    // DWARF 4 has no checksums to give the change away.
    let cases = [
        "int f(int x) {«\n¦\n\n»return x; }",
        "int f(int x) {\n«¦ »return x + 1; }",
        "«\n¦\n\n»int global;",
        "struct S {«\nint a;\n¦\n\nint a;»\n} s;",
        "enum {«A\n¦\nA»} f(void);«typedef int T;\n¦\ntypedef int T;»\nT t;",
        "#line 1 \"«a¦b».h\"\nint f(void) { return 1; }",
        "int f(int «x¦y») { return «x¦y»; }",
        "volatile int v; static inline __attribute__((always_inline)) void g(void) { v = 1; }
         void f(void) {«g();\n¦\ng();»\n}",
    ];
    assert_all_different(C_COMPILERS, &["-O2 -gdwarf-4"], &cases);
}

#[test]
fn a_stale_checksum_is_different() {
    let [old, new] = objects("clang-19 -gdwarf-5", "int x; // «one¦two»");
    assert!(assert_different(&old, &new, "comment").contains("MD5"));
}

#[test]
fn the_reason_names_the_function() {
    let [old, new] = objects(
        "gcc",
        "int same(void) { return 0; } int changed(void) { return «1¦2»; }",
    );
    assert!(
        assert_different(&old, &new, "constant").starts_with("function changed differs at byte")
    );
    assert_eq!(compare(&old, &old), Verdict::Identical);
}

/// Definitions that keep their lines in any order.
fn in_two_orders(prelude: &str, definitions: &[&str]) -> String {
    let numbered = (1..)
        .zip(definitions)
        .map(|(index, text)| format!("\n#line {index}00\n{text}\n"));
    let mut numbered: Vec<String> = numbered.collect();
    let forwards = numbered.concat();
    numbered.reverse();
    format!("{prelude}«{forwards}¦{}»", numbered.concat())
}

#[test]
fn reordered_functions_are_equivalent() {
    let case = in_two_orders(
        "volatile int v; void note(const char *); static int helper(int);",
        &[
            "__attribute__((noinline)) static int helper(int x) { static int n = 2; note(\"helper\"); return x * n++; }",
            "double scale(double x) { note(\"scale\"); return helper(x) * 1.5; }",
            "int tail(int x) { return helper(x + 1); }",
            "int mixed(int x) { if (x > 9) return helper(x); try { while (v) note(\"loop\"); } catch (int) {} return 2; }",
"void guard() { try { note(\"guard\"); } catch (int) { v = helper(3); } }",
            "void other() { try { note(\"other one\"); } catch (...) { v = 1; } }",
            "void pick(int i) { switch (i) { case 0: v = 4; break; case 1: v += 2; break; case 2: v *= 7; break;
               case 3: v ^= 1; break; case 4: v -= helper(9); break; case 5: v |= 8; } }",
        ],
    );
    for compiler in CXX_COMPILERS {
        for flags in [
            "-O0",
            "-O0 -gdwarf-4",
            "-O1 -fno-pic",
            "-O2 -gdwarf-4",
            "-O2 -ffunction-sections -fdata-sections",
        ] {
            assert_equivalent(&format!("{compiler} {flags}"), &case);
        }
    }
}

#[test]
fn unused_constants_and_renumbered_names_are_equivalent() {
    let case =
        "«¦const double unused[5] = {1}; const char *const text = \"unused\"; enum { first };»
        const int changed = «1¦2»;
        enum { second }; const int used[] = {1, 2, 3};
        template <class T> int at(T index) { return used[index]; }
        const char *f() { return at(second) ? \"yes\" : \"no\"; }";
    for flags in [
        "-O0",
        "-O0 -g",
        "-O0 -g -ffunction-sections -fdata-sections",
    ] {
        assert_equivalent(&format!("g++ {flags}"), case);
    }
}

#[test]
fn an_unused_function_that_instantiates_templates_is_equivalent() {
    let case = "template <class T> __attribute__((noinline)) T first(T x) { return x + 1; }
        template <class T> __attribute__((noinline)) T second(T x) { return x * 3; }
        «¦inline long unused() { return second(1) + first(2L); }»
        int f(int x) { return first(x) + second(x); }";
    for flags in ["-O0", "-O0 -g"] {
        assert_equivalent(&format!("g++ {flags}"), case);
    }
}

#[test]
fn an_unused_member_that_unused_code_instantiates_is_equivalent() {
    let case = "template <class T> struct Box { T value; void fill(); };
        template <class T> void Box<T>::fill() { value = 1; }
        «¦inline void unused(Box<int> &box) { box.fill(); }»
        inline int get() { Box<int> box{}; return box.value; }
        int f() { return get(); }";
    assert_equivalent("clang++-19 -gdwarf-4 ", case);
}

/// The verdict on the new text's object, if that had been patched.
fn by_function(command: &str, case: &str) -> Verdict {
    let (project, [old, new]) = (Project::empty(), texts(case));
    let mark = r#"__asm__(".pushsection .recut.patched,\"e\",@nobits; .popsection");"#;
    let [old, new] = [old, new + mark].map(|text| project.compile_text(command, &text));
    compare(&old, &new)
}

#[test]
fn a_patched_object_may_differ_only_in_frames_and_in_clean_ups_that_cannot_run() {
    for compiler in CXX_COMPILERS {
        let command = format!("{compiler} -O0 -g -fPIC");
        for case in [
            "int f(int n) { return n + «1¦2»; }",
            "int f(int n) { return n «+¦-» n; }",
            "struct A { int x, y; }; int f(A* a) { return a->«x¦y»; }",
            "void g(), h(); void f() { «g¦h»(); }",
            "void g(); void f() {«¦\n» g(); }",
            "const char* f() { return \"abc«¦d»\"; }",
            "static int n«¦ = 1»; int f() { return n++; }",
            "static int a, b; int f() { return a++; } int g() { return «a¦b»++; } int h() { return b++; }",
            "inline int g() { return «1¦2»; } int f() { return g(); }",
            "int f() { return 1; } «int g() { return 2; }¦»",
            "int g(); «static int n = g();¦»",
            "struct G { ~G(); }; void g()«¦ noexcept»; void f() { G guard; g(); }",
        ] {
            let verdict = by_function(&command, case);
            assert!(
                matches!(verdict, Verdict::Different(_)),
                "{compiler}: {case}"
            );
        }
        let case = "struct G { ~G(); }; void g()« noexcept¦»; void f() { G guard; g(); }";
        assert_eq!(
            by_function(&command, case),
            Verdict::Equivalent,
            "{compiler}"
        );
    }
}
