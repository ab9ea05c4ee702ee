//! Whenever an excerpt fits, the prediction must be what the real preprocessor prints.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use bstr::{BString, ByteSlice};
use fastrand::Rng;
use recut_excerpt::{Edit, Outline, Text, Unseen};
use recut_syntax::{Language, Marker};
use tempfile::TempDir;

const HEADER: &str = "./edited.h";
const FLAG_VALUE: &str = "WO";

/// The choices after this one often rule out an excerpt, and are picked less.
const HAZARDS: &str = "hazards";

const OTHER_FILES: [(&str, &str); 4] = [
    ("once.h", "#pragma once\n#define FROM_ONCE 3\nint once;\n"),
    (
        "guarded.h",
        "#ifndef G\n#define G\n#undef ONE\n#define ONE 10\nint g;\n#endif\n",
    ),
    (
        "system/sys.h",
        "#pragma once\n#define SYS(x) ((x) + 0)\n#include \"../once.h\"\nint sys;\n",
    ),
    ("always.h", "int always = TWO;\n"),
];

const COMMON: &str = "#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)\n\
    #define DO(x) _Pragma(#x)\n#define HERE __LINE__\n#define CALL(...) f(__VA_ARGS__)\n";

const PRELUDES: &[&str] = &[
    "#include \"once.h\"",
    "#include \"guarded.h\"",
    "#include <sys.h>",
    "#undef ONE\n#define ONE 1",
    "#undef TWO\n#define TWO ONE + ONE",
    "#undef TWO\n#define TWO 2",
    "#undef ITEM7\n#define ITEM7 seven",
    "#define UNRELATED",
    "int first = __COUNTER__;",
    HAZARDS,
    "#undef ONE\n#define ONE 5\n#pragma push_macro(\"ONE\")\n#undef ONE\n#pragma pop_macro(\"ONE\")",
    "#pragma GCC diagnostic push",
    "const char *raw = R\"(\n#define TWO 2\n)\";",
];

const DIRECTIVES: &[&str] = &[
    "#include \"once.h\"",
    "#include \"guarded.h\" // why",
    "#include <sys.h>",
    "#include \"always.h\"",
    "#ifdef ONE\nint has_one;\n#include \"once.h\"\nint after;\n#else\nint has_none;\n#endif",
    "#undef OWN\n#define OWN(x) \\\n  CAT(x, 7)",
    "#pragma GCC system_header",
    HAZARDS,
    "#if HERE > 9\n#include \"always.h\"\n#endif",
];

const CODE: &[&str] = &[
    "",
    "\n\n\n\n\n\n\n\n\n\n",
    "int plain;",
    "  int indented; /* a comment\n#include \"always.h\"\n */",
    "int one = ONE;",
    "int two = TWO, three = FROM_ONCE;",
    "SYS(3);",
    "int sys = SYS(1) +\n SYS(2);",
    "int pasted = CAT(ITEM, 7);",
    "int pasted = CAT(T, ENDING);",
    "int own = OWN(ITEM);",
    "int line = HERE;",
    "int call = CALL(1,\n\n  2); int spl\\\nit;",
    "const char *file = __FILE__;",
    "(3) int unfinished = CALL",
    HAZARDS,
    "int count = __COUNTER__;",
    "int count = CAT(__COUN, TER__);",
    "const char *base = __BASE_FILE__;",
    "DO(GCC diagnostic push) int quiet; DO(GCC diagnostic pop)",
    "DO(once)",
    "DO(GCC system_header)",
];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    let at = choices.iter().position(|it| *it == HAZARDS).unwrap();
    match rng.usize(..12) {
        0 => choices[rng.usize(at + 1..choices.len())],
        _ => choices[rng.usize(..at)],
    }
}

/// The header before and after an edit of its code.
fn headers(rng: &mut Rng) -> [String; 2] {
    let guards = [
        ("#pragma once", ""),
        ("#ifndef H\n#define H", "#endif"),
        ("", ""),
    ];
    let (opening, closing) = guards[rng.usize(..guards.len())];
    let mut lines = vec![opening];
    for _ in 0..rng.usize(1..4) {
        lines.extend([pick(rng, CODE), pick(rng, DIRECTIVES)]);
    }
    lines.extend([pick(rng, CODE), closing, ""]);
    let old = lines.join("\n") + "\n";
    let places: Vec<_> = (1..lines.len()).step_by(2).collect();
    for _ in 0..rng.usize(1..3) {
        lines[places[rng.usize(..places.len())]] = pick(rng, CODE);
    }
    [old, lines.join("\n") + "\n"]
}

fn unit(rng: &mut Rng) -> String {
    let mut lines = vec![COMMON];
    lines.extend((0..rng.usize(0..3)).map(|_| pick(rng, PRELUDES)));
    lines.push("#include \"./edited.h\"");
    lines.extend(
        rng.bool()
            .then_some("#ifdef H\n#include \"./edited.h\"\n#endif"),
    );
    lines.extend([pick(rng, PRELUDES), "int last = __COUNTER__ + ONE;\n"]);
    lines.join("\n")
}

/// `None` if it fails or warns.
fn preprocess(compiler: &str, folder: &Path, source: &str) -> Option<Vec<u8>> {
    preprocess_as(compiler, folder, "unit.cc", source)
}

fn preprocess_as(compiler: &str, folder: &Path, name: &str, source: &str) -> Option<Vec<u8>> {
    fs::write(folder.join(name), source).unwrap();
    let output = Command::new(compiler)
        .args(["-E", "-dD", "-undef", "-Wno-builtin-macro-redefined"])
        .args(["-isystem", "system", name])
        .arg(format!("-DENDING={FLAG_VALUE}"))
        .current_dir(folder)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    // Clang spells the folder of the source too.
    let text = output.stdout.replace("\"././", "\"./");
    (output.status.success() && output.stderr.is_empty()).then_some(text)
}

/// All that the output says. Indentation, blank lines and markers can say it in several ways.
fn meaning(text: &[u8]) -> Vec<BString> {
    let (mut rows, mut place) = (Vec::new(), (BString::default(), 0, false));
    for line in text.lines() {
        if let Some(marker) = Marker::parse(line) {
            place = (marker.path().to_vec().into(), marker.line, marker.system);
            rows.extend((marker.enters || marker.leaves).then(|| line.into()));
            continue;
        }
        if !line.trim_ascii().is_empty() {
            rows.push(format!("{place:?} {}", line.trim_ascii().as_bstr()).into());
        }
        place.1 += 1;
    }
    rows
}

fn unseen(output: &[u8], sources: [&str; 2]) -> Option<Unseen> {
    let outlines = sources.map(|it| Outline::of(it.as_bytes(), Language::Cxx).unwrap());
    Unseen::find(output, FLAG_VALUE.into(), &outlines).ok()
}

fn folder_with_other_files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("system")).unwrap();
    for (name, text) in OTHER_FILES {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Returns how many predictions were made for one unit from another's excerpt.
fn check(compiler: &str, [old, new]: &[String; 2], units: &[String]) -> usize {
    let Ok(edit) = Edit::new(
        HEADER.as_bytes(),
        old.as_bytes(),
        new.as_bytes(),
        Language::Cxx,
    ) else {
        return 0;
    };
    let folder = folder_with_other_files();
    let folder = folder.path();
    let [before, after] = [old, new].map(|header| {
        fs::write(folder.join(HEADER), header).unwrap();
        let outputs = units.iter().map(|unit| preprocess(compiler, folder, unit));
        outputs.collect::<Vec<_>>()
    });
    let mut predictions = 0;
    for (first, second) in (0..units.len().pow(2)).map(|n| (n / units.len(), n % units.len())) {
        let prediction = || {
            let (edited, text) = (after[first].as_ref()?, before[second].as_ref()?);
            let of_first = unseen(edited, [&units[first], new])?;
            let of_second = unseen(text, [&units[second], new])?;
            let edited = Text::read(edited, &of_first).ok()?;
            let text = Text::read(text, &of_second).ok()?;
            let (site, excerpt) = (text.site(&edit).ok()?, edited.excerpt(&edit).ok()?);
            text.with(&[(site, &excerpt)]).ok()
        };
        let Some(prediction) = prediction() else {
            continue;
        };
        let case = [old, new, &units[first], &units[second]].map(String::as_str);
        assert_same(compiler, &case, after[second].as_deref(), &prediction);
        predictions += usize::from(first != second);
    }
    predictions
}

fn assert_same(compiler: &str, case: &[&str], real: Option<&[u8]>, prediction: &[u8]) {
    let case = case.join("-----\n");
    let real = real.unwrap_or_else(|| panic!("{compiler} objects:\n{case}"));
    let (real, prediction) = (meaning(real), meaning(prediction));
    let difference = real
        .iter()
        .zip(&prediction)
        .find(|(one, other)| one != other);
    assert!(real == prediction, "{compiler}: {difference:?}\n{case}");
}

/// Edits `path`, which is the header that `unit` includes or else the source. Returns whether a
/// stand-in gave a prediction, or `None` if no excerpt could.
fn check_stand_in(
    compiler: &str,
    path: &str,
    [old, new]: &[String; 2],
    unit: &str,
) -> Option<bool> {
    let edit = Edit::new(
        path.as_bytes(),
        old.as_bytes(),
        new.as_bytes(),
        Language::Cxx,
    )
    .ok()?;
    let folder = folder_with_other_files();
    let folder = folder.path();
    let [before, after] = [old, new].map(|text| {
        fs::write(folder.join(HEADER), text).unwrap();
        preprocess(compiler, folder, if path == HEADER { unit } else { text })
    });
    let (before, unseen) =
        before.and_then(|it| unseen(&it, [unit, new]).map(|unseen| (it, unseen)))?;
    let text = Text::read(&before, &unseen).ok()?;
    let site = text.site(&edit).ok()?;
    fs::write(folder.join("stand-in.inc"), text.stand_in(&site).unwrap()).unwrap();
    let printed = preprocess_as(
        compiler,
        folder,
        "stand-in.cc",
        "#include \"stand-in.inc\"\n",
    );
    let prediction = printed.and_then(|printed| {
        let excerpt = Text::read(&printed, &unseen).ok()?.excerpt(&edit).ok()?;
        text.with(&[(site, &excerpt)]).ok()
    });
    if let Some(prediction) = &prediction {
        assert_same(compiler, &[old, new, unit], after.as_deref(), prediction);
    }
    after.map(|_| prediction.is_some())
}

fn check_stand_ins(compiler: &str, seeds: Range<u64>) {
    let mut outcomes = Vec::new();
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let (headers, unit) = (headers(&mut rng), unit(&mut rng));
        outcomes.extend(check_stand_in(compiler, HEADER, &headers, &unit));
        let prelude = pick(&mut rng, PRELUDES);
        let sources =
            headers.map(|it| format!("{COMMON}{prelude}\n{}", it.replace("#pragma once", "")));
        outcomes.extend(check_stand_in(compiler, "unit.cc", &sources, ""));
    }
    let predictions = outcomes.iter().filter(|&&it| it).count();
    let summary = format!(
        "{compiler}: {predictions} predictions of {}",
        outcomes.len()
    );
    println!("{summary}");
    assert!(
        2 * predictions > seeds.count() && 10 * predictions >= 9 * outcomes.len(),
        "{summary}"
    );
}

#[test]
fn stand_ins_of_headers_and_sources() {
    check_stand_ins("g++", 0..30);
    check_stand_ins("clang++-19", 0..12);
}

fn check_seeds(compiler: &str, seeds: Range<u64>) {
    let predictions = seeds.clone().map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let units: Vec<_> = (0..4).map(|_| unit(&mut rng)).collect();
        check(compiler, &headers(&mut rng), &units)
    });
    let predictions: usize = predictions.sum();
    println!("{compiler}: {predictions} predictions");
    assert!(
        predictions > seeds.count(),
        "only {predictions} predictions"
    );
}

#[test]
fn random_edits() {
    check_seeds("g++", 0..24);
    check_seeds("clang++-19", 0..8);
}

#[test]
#[ignore = "takes minutes"]
fn many_random_edits() {
    check_seeds("g++", 24..500);
    check_seeds("clang++-19", 8..200);
    check_stand_ins("g++", 30..500);
    check_stand_ins("clang++-19", 12..200);
}

#[test]
fn units_share_an_excerpt_unless_they_differ_in_what_the_header_reaches() {
    let predictions = |code: &str, prelude: &str| {
        let header = |code| format!("#pragma once\n#include \"once.h\"\nint old;\n{code}\n");
        let unit =
            |prelude| format!("{COMMON}{prelude}\n#include \"./edited.h\"\nint n = __COUNTER__;\n");
        check("g++", &["", code].map(header), &["", prelude].map(unit))
    };
    assert_eq!(
        predictions("int a = HERE;", "#include \"once.h\"\n#define B 1"),
        2
    );
    assert_eq!(predictions("int a = CAT(B, 1);", "#define C1 1"), 2);
    let restores_user = "#define B HERE\n#pragma push_macro(\"B\")\n#pragma pop_macro(\"B\")";
    assert_eq!(predictions("int a = HERE;", restores_user), 2);
    for (code, prelude) in [
        ("int a = B;", "#define B 1"),
        ("int a = CAT(B, __LINE__);", "#define B4 1"),
        ("int a = CAT(T, ENDING);", "#define TWO 2"),
        ("int a = __COUNTER__;", ""),
        (
            "int a = B;",
            "#define B 1\n#pragma push_macro(\"B\")\n#undef B\n#pragma pop_macro(\"B\")",
        ),
        ("DO(GCC poison n)", ""),
        ("DO(pack(1))", ""),
        ("int a = __FILE_NAME__;", "#undef __FILE_NAME__"),
        (
            "int concept;",
            "#pragma GCC diagnostic warning \"-Wc++20-compat\"",
        ),
    ] {
        assert_eq!(predictions(code, prelude), 0, "{code}");
    }
}

#[test]
fn an_include_cannot_end_up_among_a_macros_arguments() {
    let header = |open, close| {
        format!(
            "#define DROP(x)\n#define OPEN DROP(\nint x; {open}\n#include \"once.h\"\nint y; {close}\n"
        )
    };
    let unit = |prelude| format!("{prelude}\n#include \"./edited.h\"\n");
    let units = ["#include \"once.h\"", ""].map(unit);
    assert_eq!(
        check("g++", &[header("", ""), header("OPEN", ")")], &units),
        0
    );
}

#[test]
fn a_silent_pragma_is_found_however_it_is_spelled() {
    const MACROS: &str = "#define S_(...) #__VA_ARGS__\n#define S(...) S_(__VA_ARGS__)\n\
        #define RUN(...) _Pragma(S(__VA_ARGS__))\n#define ID(x) x\n\
        #define J(a, b, c) CAT(CAT(a, b), c)\n#define B 1";
    let predictions = |compiler: &str, code: &str, prelude: &str| {
        let header = |code| format!("#pragma once\nint old;\n{code}\n");
        let unit = |prelude| format!("{COMMON}{MACROS}\n{prelude}\n#include \"./edited.h\"\n");
        check(compiler, &["", code].map(header), &["", prelude].map(unit))
    };
    let harmless = "RUN(J(p, ac, k)(1)) int poison, final; void f(int p, int o, int is, int on);";
    assert_eq!(predictions("g++", "int bad = B;", harmless), 2);
    for prelude in [
        "#pragma GCC /**/ poi\\\nson bad",
        "RUN(GCC J(p, ois, on) bad)",
        "RUN(GCC ID(poi)ID(son) bad)",
        "#define WORD poison\nRUN(GCC WORD bad)",
        "#define WORD7 poison\nRUN(GCC J(W, ORD, 7) bad)",
        "J(R, U, N)(GCC J(p, ois, on) bad)",
        "J(_Pr, ag, ma)(S(GCC J(p, ois, on) bad))",
        "#define OPEN RUN(\nOPEN GCC J(p, ois, on) bad)",
        "#define REST (S(GCC J(p, ois, on) bad))\n_Pragma REST",
        "RUN(GCC\n#if 0\n)\n#endif\nJ(p, ois, on) bad)",
        "const char *s = R\"(\"/*)\"; RUN(GCC J(p, ois, on) bad) /**/",
        "RUN(J(pu, sh_m, acro)(\"B\"))\n#undef B\nRUN(J(po, p_m, acro)(\"B\"))\n\
         RUN(J(pu, sh_m, acro)(\"B\"))\n#undef B\n#define B 1\nRUN(J(po, p_m, acro)(\"B\"))",
    ] {
        assert_eq!(predictions("g++", "int bad = B;", prelude), 0, "{prelude}");
    }
    for prelude in [
        "RUN(J(c, la, ng) J(de, prec, ated)(B))",
        "RUN(clang J(restr, ict_exp, ansion)(B))",
    ] {
        assert_eq!(
            predictions("clang++-19", "int b = B;", prelude),
            0,
            "{prelude}"
        );
    }
    for code in ["RUN(ID(on)ID(ce))", "RUN(GCC J(sys, tem_h, eader))"] {
        assert_eq!(predictions("g++", code, ""), 0, "{code}");
    }
}
