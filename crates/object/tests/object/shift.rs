//! Edits that insert and remove blank lines, with the moves that describe them.

use recut_object::{FileMove, Line};

use crate::project::Project;

/// SplitMix64, so that a failing seed fails everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }
}

/// Puts `blanks(line, text)` blank lines before each line of a file, or drops the line if that
/// gives `None`.
fn respace(
    project: &Project,
    name: &str,
    mut blanks: impl FnMut(usize, &str) -> Option<usize>,
) -> FileMove {
    let (mut new_text, mut lines, mut written) = (String::new(), Vec::new(), 0);
    for (index, text) in project.read(name).lines().enumerate() {
        let Some(count) = blanks(index + 1, text) else {
            lines.push(Line::Gone { near: written + 1 });
            continue;
        };
        new_text.extend([&"\n".repeat(count), text, "\n"]);
        written += count as u32 + 1;
        lines.push(Line::Kept(written));
    }
    project.write(name, new_text);
    FileMove {
        path: name.into(),
        lines,
        md5: md5(project, name),
    }
}

pub fn md5(project: &Project, name: &str) -> [u8; 16] {
    let digest = project.run(&format!("md5sum {name}"));
    u128::from_str_radix(&digest[..32], 16)
        .unwrap()
        .to_be_bytes()
}

pub fn insert(project: &Project, name: &str, before: usize, count: usize) -> FileMove {
    respace(project, name, |line, _| {
        Some(if line == before { count } else { 0 })
    })
}

/// Inserts a few lines here and there, and `jump` lines in one place.
pub fn scatter(project: &Project, name: &str, jump: usize, random: &mut Random) -> FileMove {
    let jump_before = 1 + random.below(10);
    respace(project, name, |line, text| {
        let few = if !text.is_empty() && random.below(4) == 0 {
            random.below(20)
        } else {
            0
        };
        Some(few + if line == jump_before { jump } else { 0 })
    })
}

pub fn remove_blank_lines(project: &Project, name: &str) -> FileMove {
    respace(project, name, |_, text| (!text.is_empty()).then_some(0))
}
