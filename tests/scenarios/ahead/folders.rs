//! Several build folders of one tree.

use std::time::{Duration, SystemTime};

use recut_ahead::{Record, SavedUnit};
use recut_protocol::ahead_folder;
use recut_store::{Store, codec};

use super::project::{Project, assert_says, value};

/// `other` compiles the unit `other`, and `build` the unit `a`.
fn two_folders() -> Project {
    let mut project = Project::draft(&["a"]);
    project.set("RECUT_AHEAD_JOBS", "1");
    project.write(
        "other/other.c",
        "#include \"../value.h\"\nint other = VALUE;\n",
    );
    project.write(
        "other/build.ninja",
        "rule cc\n command = recut gcc -c $in\nbuild other.o: cc other.c\n",
    );
    project.clone_and_build()
}

#[test]
fn the_folder_that_was_built_last_goes_first() {
    let project = two_folders();
    let (this, other) = (
        "ninja -C build -t clean; ninja -C build",
        "rm -f other/other.o; ninja -C other",
    );
    for (number, builds, expected) in [
        (2, [this, other], ["other", "a"]),
        (3, [other, this], ["a", "other"]),
    ] {
        project.shell(&builds.join("; "));
        project.spy.forget();
        project.write("value.h", value(number));
        project.wait();
        assert_eq!(project.spy.compiled(), expected);
    }
}

#[test]
fn a_folder_that_no_build_has_used_for_a_week_is_left_alone() {
    let project = two_folders();
    project.shell("ninja -C other; recut stop");
    let store = Store::new(&ahead_folder(&project.cache()));
    for (key, _) in store.list(SavedUnit::KIND) {
        let mut unit: SavedUnit =
            codec::decode(&store.get(SavedUnit::KIND, &key).unwrap()).unwrap();
        if unit.command.source == "other.c" {
            unit.asked_for = SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
            store
                .put(SavedUnit::KIND, &key, &codec::encode(&unit))
                .unwrap();
        }
    }
    project.spy.forget();
    project.write("value.h", value(2));
    assert_says(project.wait(), "other, which no build has used for a week");
    assert_eq!(project.spy.compiled(), ["a"]);

    project.shell("rm other/other.o; ninja -C other");
    project.spy.forget();
    project.write("value.h", value(3));
    assert_eq!(project.wait(), "");
    assert_eq!(project.spy.compiled(), ["other", "a"]);
}
