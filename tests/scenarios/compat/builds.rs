//! Whole builds that hit the second time. Those of CMake and Meson are in `callers`.

use super::Shimmed;

/// Two units and a program that fails unless it was built from both. `setup` is CMake code.
pub fn write_cmake_project(shimmed: &Shimmed, setup: &str) {
    shimmed.write(
        "main.c",
        "extern int value;\nint main(void) { return value != 1; }\n",
    );
    shimmed.write(
        "CMakeLists.txt",
        format!(
            "cmake_minimum_required(VERSION 3.17)\nproject(program C)\n{setup}\n\
             add_executable(program main.c unit.c)\n"
        ),
    );
}

/// Requires two compiles of the first build, and two hits of the second.
#[track_caller]
pub fn builds_from_the_cache(shimmed: &Shimmed, build: &str, clean: &str) {
    shimmed.take_counts();
    shimmed.sh(build);
    assert_eq!(shimmed.take_counts(), (0, 2));
    shimmed.sh(&format!("{clean}; {build}"));
    assert_eq!(shimmed.take_counts(), (2, 0));
}

#[test]
fn make_hits_and_still_follows_headers() {
    let shimmed = Shimmed::new();
    write_cmake_project(&shimmed, "");
    shimmed.write(
        "Makefile",
        "CFLAGS = -O2 -MMD\nprogram: main.o unit.o\n\t$(CC) $^ -o $@\n-include *.d\n",
    );
    let build = "make -j2 CC='ccache gcc'; ./program";
    builds_from_the_cache(&shimmed, build, "rm program *.o *.d");
    shimmed.sh("touch -d '1 hour ago' *.c *.o program; echo '#define VALUE 2' >include/value.h");
    shimmed.sh("make CC='recut gcc'; ! ./program");
    assert_eq!(shimmed.take_counts(), (0, 1));
}

#[test]
fn a_python_extension_hits() {
    let shimmed = Shimmed::new();
    shimmed.write(
        "module.c",
        "#include <Python.h>\n\
         extern int value;\n\
         static PyModuleDef definition = {PyModuleDef_HEAD_INIT, \"module\"};\n\
         PyMODINIT_FUNC PyInit_module(void) {\n\
             PyObject *module = PyModule_Create(&definition);\n\
             PyModule_AddIntConstant(module, \"value\", value);\n\
             return module;\n\
         }\n",
    );
    shimmed.write(
        "setup.py",
        "from setuptools import Extension, setup\n\
         setup(name='module', py_modules=[],\n\
               ext_modules=[Extension('module', ['module.c', 'unit.c'])])\n",
    );
    // The system's Python is the one that has the headers and setuptools.
    let build = "CC='recut gcc' /usr/bin/python3 setup.py build_ext --inplace
                 /usr/bin/python3 -c 'import module; assert module.value == 1'";
    builds_from_the_cache(&shimmed, build, "rm -r build module*.so");
}

#[test]
fn a_loaded_module_is_another_toolchain() {
    let shimmed = Shimmed::new();
    shimmed
        .sh("mkdir old new; ln -s $(command -v gcc) old/cc; ln -s $(command -v clang-19) new/cc");
    for module in ["old", "new", "old", "new"] {
        shimmed.sh(&format!(
            "PATH=$PWD/{module}:$PATH; ccache cc -c unit.c; cc -c unit.c -o plain.o; cmp unit.o plain.o"
        ));
    }
    assert_eq!(shimmed.take_counts(), (2, 2));
}
