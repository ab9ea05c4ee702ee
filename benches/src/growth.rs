//! How the daemon's time and memory grow with a unit's preprocessed text.
//!
//! The preprocessor is real. Compiles and trials get a stand-in, since a compiler would take hours
//! over some of these shapes, and only the daemon is measured.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::caches::{Cache, Decision, Programs};
use crate::markdown::{Table, Targets, duration, ratio};
use crate::{files, process};

const MEGABYTE: f64 = 1e6;
/// Larger tables miss the processor's caches more often.
const MOST_GROWTH: f64 = 2.0;

/// Runs `g++`, which sees no code unless it is only to preprocess. Like a real compile, that of the
/// unit outlasts the preprocessor beside it, which recut would otherwise take to be stuck.
const COMPILER: &str = r#"case " $* " in
*" -E "*" unit.cc "*) trap ': >preprocessed' EXIT; g++ "$@"; exit ;;
*" -E "*) exec g++ "$@" ;;
*" unit.cc "*) until [ -e preprocessed ]; do sleep 0.05; done ;;
esac
while [ "$1" != -o ]; do shift; done
exec g++ -c -x c++ /dev/null -o "$2"
"#;

/// Measure the daemon's CPU time and memory on units of growing size, in ordinary and hostile shapes
#[derive(Parser)]
pub struct Options {
    /// Sizes of the preprocessed text, in rising order
    #[arg(long, value_delimiter = ',', default_value = "1,10,100")]
    megabytes: Vec<f64>,

    /// Only the shapes with this in their name
    #[arg(long, default_value = "")]
    shape: String,
}

/// A header of numbered pieces. In a piece, `@` is its number and `%` that of the one before.
/// The edit changes `42` in the middle one.
struct Shape {
    name: &'static str,
    start: &'static str,
    piece: &'static str,
    end: &'static str,
    pieces_per_file: usize,
}

const ONE_FILE: usize = usize::MAX;

#[rustfmt::skip]
const SHAPES: [Shape; 8] = [
    Shape { name: "Many headers", start: "", end: "", pieces_per_file: 200,
        piece: "template <class T> struct Box@ {\n  T value;\n  T scaled(int factor) const { return value * factor + 42; }\n};\ninline int unbox@(Box@<int> box) { return box.scaled(2); }\n" },
    Shape { name: "One class", start: "struct Huge {\n  int value;\n", end: "};\n", pieces_per_file: ONE_FILE,
        piece: "  int member@(int factor) const { return value * factor + 42; }\n" },
    Shape { name: "Overloads of one name", start: "", end: "", pieces_per_file: ONE_FILE,
        piece: "struct Tag@ { int value; };\ninline int convert(Tag@ &tag) { return tag.value + 42; }\n" },
    Shape { name: "Many namespaces", start: "", end: "", pieces_per_file: ONE_FILE,
        piece: "namespace space@ {\ninline int value(int factor) { return factor * 42; }\n}\n" },
    Shape { name: "A chain of macros", start: "", end: "", pieces_per_file: ONE_FILE,
        piece: "#define SCALED_VALUE_@(factor) (SCALED_VALUE_%(factor) * (factor) + 42)\n" },
    Shape { name: "One line, one table", start: "const long table[] = {", end: "};\n", pieces_per_file: ONE_FILE,
        piece: "1000000@, 42, " },
    Shape { name: "One line, many functions", start: "", end: "\n", pieces_per_file: ONE_FILE,
        piece: "inline int function@(int factor) { return factor * 42; } " },
    Shape { name: "Each calls the next", start: "", end: "", pieces_per_file: ONE_FILE,
        piece: "inline int step@(int factor);\ninline int step%(int factor) { return step@(factor) + 42; }\n" },
];

impl Shape {
    /// Returns the header in the middle.
    fn write(&self, folder: &Path, bytes: f64) -> Result<PathBuf> {
        let parts: Vec<_> = self.piece.split_inclusive(['@', '%']).collect();
        let add_piece = |text: &mut String, number: usize| {
            for part in &parts {
                let _ = match part.split_at(part.len() - 1) {
                    (plain, "@") => write!(text, "{plain}{:07}", number + 1),
                    (plain, "%") => write!(text, "{plain}{number:07}"),
                    _ => text.write_str(part),
                };
            }
        };
        let mut sample = String::new();
        add_piece(&mut sample, 0);
        let numbers: Vec<_> = (0..bytes as usize / sample.len()).collect();
        let headers = numbers.chunks(self.pieces_per_file);
        let (middle, mut source) = (headers.len() / 2, String::new());
        for (file, own) in headers.enumerate() {
            source += &format!("#include \"{file}.h\"\n");
            let mut text = self.start.to_owned();
            own.iter().for_each(|&number| add_piece(&mut text, number));
            files::write(&folder.join(format!("{file}.h")), text + self.end)?;
        }
        files::write(
            &folder.join("unit.cc"),
            source + "int run() { return 1; }\n",
        )?;
        Ok(folder.join(format!("{middle}.h")))
    }
}

fn edit(header: &Path) -> Result<()> {
    let mut text = files::read_text(header)?;
    let middle = text.len() / 2;
    let at = middle
        + text[middle..]
            .find(" 42")
            .context("the unit is too small")?;
    text.replace_range(at..at + 3, " 43");
    files::write(header, text)
}

/// Of a first compile and one after the edit, together.
struct Cost {
    seconds: f64,
    peak_bytes: f64,
    decision: Decision,
}

fn measure(shape: &Shape, megabytes: f64, programs: &Programs) -> Result<Cost> {
    let (recut, scratch) = (programs.recut()?, files::scratch()?);
    let folder = scratch.path();
    recut_tests::stand_in(&folder.join("compiler"), "g++", COMPILER);
    let compile = |source| {
        let command = ["./compiler", "-c", source, "-o", "unit.o"];
        process::run(recut.command().args(command).current_dir(folder))
    };
    // The daemon starts, and learns the toolchain.
    files::write(&folder.join("empty.cc"), "")?;
    compile("empty.cc")?;
    let daemon = recut.daemon_pid()?;
    let before = process::precise_cpu_of(daemon)?;
    let idle_bytes = process::peak_resident_bytes(daemon)?;
    let header = shape.write(folder, megabytes * MEGABYTE)?;
    compile("unit.cc")?;
    edit(&header)?;
    compile("unit.cc")?;
    let decision = recut.why(&folder.join("unit.cc"))?;
    ensure!(
        decision.preprocessed_bytes > 0,
        "{}: the slicer did not see it: {}",
        shape.name,
        decision.reason
    );
    eprintln!("{}, {megabytes} MB: {}", shape.name, decision.reason);
    Ok(Cost {
        seconds: process::precise_cpu_of(daemon)? - before,
        peak_bytes: (process::peak_resident_bytes(daemon)? - idle_bytes) as f64,
        decision,
    })
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let sizes: Vec<_> = options
        .megabytes
        .iter()
        .map(|it| format!("{it} MB"))
        .collect();
    let headings = ["Shape"]
        .into_iter()
        .chain(sizes.iter().map(String::as_str));
    let headings: Vec<_> = headings
        .chain(["Growth per byte", "After the edit"])
        .collect();
    let (mut table, mut worst) = (Table::new(&headings), 0.0_f64);
    for shape in SHAPES.iter().filter(|it| it.name.contains(&options.shape)) {
        let costs = options
            .megabytes
            .iter()
            .map(|&size| measure(shape, size, programs));
        let costs = costs.collect::<Result<Vec<_>>>()?;
        let (smaller, largest) = (
            &costs[costs.len().saturating_sub(2)],
            &costs[costs.len() - 1],
        );
        let growth = |of: fn(&Cost) -> f64| {
            let per_byte = |cost: &Cost| of(cost) / cost.decision.preprocessed_bytes as f64;
            per_byte(largest) / per_byte(smaller)
        };
        let (time, memory) = (growth(|it| it.seconds), growth(|it| it.peak_bytes));
        worst = worst.max(time).max(memory);
        let mut cells = vec![shape.name.to_owned()];
        cells.extend(costs.iter().map(|it| {
            format!(
                "{}, {:.0} MB",
                duration(it.seconds),
                it.peak_bytes / MEGABYTE
            )
        }));
        cells.push(format!("{}, {}", ratio(time), ratio(memory)));
        cells.push(match largest.decision.reason.contains("too intricate") {
            true => "too intricate".into(),
            false => largest.decision.to_string(),
        });
        table.row(&cells.iter().map(|cell| cell as _).collect::<Vec<_>>());
    }
    let mut targets = Targets::new();
    let target = format!(
        "Time and memory per byte grow by at most {MOST_GROWTH}x between the two largest sizes"
    );
    targets.add(target, ratio(worst), worst <= MOST_GROWTH);
    println!("### The daemon's CPU time and peak memory\n\n{table}\n{targets}");
    Ok(())
}
