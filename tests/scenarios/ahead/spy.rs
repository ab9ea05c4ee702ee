//! Sees every start of the real `gcc`, and can hold or slow a compile. A wrapper script would
//! change what is tested: recut would run it at every request, and never ahead.

use std::fs::{self, File};
use std::path::PathBuf;

use recut_tests::{Sandbox, process};

/// Is preloaded into every process.
const LIBRARY: &str = r#"
#include <libgen.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((constructor)) static void spy(int count, char **words) {
    if (strcmp(basename(words[0]), "gcc")) return;
    int hook = fork();
    if (!hook) execv(HOOK, words), _exit(1);
    waitpid(hook, 0, 0);
}
"#;

const HOOK: &str = r#"cd "${0%/*}"
kind=compile who=build unit=
for word; do
    case $word in
    '-###') kind=probe;;
    -E) kind=preprocess;;
    */ahead.o) who=ahead;;
    *.c) unit=${word##*/}; unit=${unit%.c};;
    esac
done
echo $kind $unit $PPID >>starts
if [ $kind = compile ]; then . ./action; fi"#;

/// An action that waits for the [`Gate`].
pub const AT_GATE: &str = "flock -s gate true";

pub struct Spy {
    pub folder: PathBuf,
}

#[derive(Debug)]
pub struct Start {
    /// `probe`, `preprocess` or `compile`.
    pub kind: String,
    pub unit: String,
    pub id: i32,
}

/// Opens when it is dropped.
#[must_use]
pub struct Gate(File);

impl Spy {
    pub fn install(sandbox: &mut Sandbox) -> Spy {
        let folder = sandbox.root().join("spy");
        sandbox.script(folder.join("hook"), HOOK);
        sandbox.write(folder.join("spy.c"), LIBRARY);
        let spy = folder.display();
        sandbox.shell(&format!(
            "cd {spy}; touch action starts gate; gcc -shared -fPIC -DHOOK='\"{spy}/hook\"' spy.c -o spy.so"
        ));
        sandbox.set("LD_PRELOAD", folder.join("spy.so"));
        Spy { folder }
    }

    /// Has each compile run these lines of shell first, in the spy's folder. `$unit` is the stem
    /// of its source, and `$who` is `build` or `ahead`.
    pub fn before_each_compile(&self, action: &str) {
        fs::write(self.folder.join("new-action"), action).unwrap();
        fs::rename(self.folder.join("new-action"), self.folder.join("action")).unwrap();
    }

    pub fn close_gate(&self) -> Gate {
        let gate = File::open(self.folder.join("gate")).unwrap();
        gate.lock().unwrap();
        Gate(gate)
    }

    /// Holds the compiles of work ahead, and lets those of builds pass.
    pub fn hold_jobs(&self) -> Gate {
        self.before_each_compile(&format!("if [ $who = ahead ]; then {AT_GATE}; fi"));
        self.close_gate()
    }

    /// A file in the spy's folder, which is empty until something writes it.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    pub fn forget(&self) {
        fs::write(self.folder.join("starts"), "").unwrap();
    }

    pub fn starts(&self) -> Vec<Start> {
        let start = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            Start {
                kind: words[0].into(),
                unit: words[1..words.len() - 1].concat(),
                id: words[words.len() - 1].parse().unwrap(),
            }
        };
        self.read("starts").lines().map(start).collect()
    }

    fn compiles(&self) -> Vec<Start> {
        let starts = self.starts().into_iter();
        starts.filter(|start| start.kind == "compile").collect()
    }

    /// In the order in which they started.
    pub fn compiled(&self) -> Vec<String> {
        self.compiles().into_iter().map(|it| it.unit).collect()
    }

    /// Counts from 1.
    #[track_caller]
    pub fn await_compile(&self, number: usize) -> Start {
        process::wait_until("a compile starts", || self.compiles().len() >= number);
        self.compiles().swap_remove(number - 1)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // Closing would not do: another test's fork may hold a copy.
        let _ = self.0.unlock();
    }
}
