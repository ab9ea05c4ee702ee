//! What the splice fixtures are too small to reach.

use recut_object::{Merge, merge};

use crate::project::Project;

#[test]
fn more_sections_than_a_header_can_count() {
    let project = Project::empty();
    let parts = [0, 1].map(|part| {
        let function = |number| {
            let name = format!("f{part}_{number}");
            format!(
                ".section .text.{name},\"ax\"\n.globl {name}\n{name}: mov ${number}, %eax\nret\n"
            )
        };
        let stack = ".section .note.GNU-stack\n".to_owned();
        project.write(
            "part.s",
            (0..33_000).map(function).chain([stack]).collect::<String>(),
        );
        project.compile("gcc part.s")
    });
    let Ok(Merge::Done(merged)) = merge(&[&parts[0], &parts[1]], &|_| false) else {
        panic!("the parts were not merged");
    };
    project.write("merged.o", merged.object);
    project.write(
        "main.c",
        "int f0_7(void), f1_32999(void);\nint main(void) { return f0_7() + f1_32999() != 33006; }\n",
    );
    project.run("gcc main.c merged.o -o main");
    project.run(&project.root.join("main").to_string_lossy());
}

#[test]
fn a_definition_in_two_parts_is_refused() {
    let project = Project::empty();
    project.write("part.c", "int twice(void) { return 2; }\n");
    let part = project.compile("gcc part.c");
    let error = merge(&[&part, &part], &|_| false).err().unwrap();
    assert_eq!(error.to_string(), "not supported: two parts define twice");
}
