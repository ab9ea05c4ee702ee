//! Objects. An input is an object, or two with `SECOND` between them, and a tail of eight bytes
//! that says how a copy is damaged and how lines move.

use bstr::ByteSlice;
use recut_object::{FileMove, Line, Merge, Paths, compare, exports, merge, move_lines};

const SECOND: &[u8] = b"<second>";

pub fn check(input: &[u8]) {
    let Some((objects, &tail)) = input.split_last_chunk::<8>() else {
        return;
    };
    let [job, low, high, flipped, line, shift, gone, _] = tail;
    let (object, second) = objects.split_once_str(SECOND).unwrap_or((objects, b""));
    match job % 4 {
        0 => {
            let mut damaged = object.to_vec();
            if let Some(byte) = damaged.get_mut(usize::from(u16::from_le_bytes([low, high]))) {
                *byte ^= flipped;
            }
            // It is not found identical at the door.
            damaged.push(0);
            compare(object, &damaged);
            recut_object::differ_only_in_nondeterminism(object, &damaged[..object.len()]);
        }
        1 => drop(compare(object, second)),
        2 => check_moves(object, line.into(), u32::from(shift).pow(2), gone.into()),
        _ => check_merge(object, second),
    }
}

fn check_moves(object: &[u8], from: u32, shift: u32, gone: u32) {
    let moves = |shift: u32| {
        let line = |old| match old {
            _ if old == gone => Line::Gone { near: old },
            _ if old < from => Line::Kept(old),
            _ => Line::Kept(old + shift),
        };
        ["totals.c", "totals.h", "shapes.cc", "shapes.h", "unit.c"].map(|path| FileMove {
            path: path.into(),
            lines: (1..64).map(line).collect(),
            md5: [7; 16],
        })
    };
    let paths = Paths {
        cwd: b"/src",
        prefix_maps: &[],
    };
    if let Ok(moved) = move_lines(object, &paths, &moves(shift)) {
        assert_eq!(exports(&moved).ok(), exports(object).ok());
    }
}

fn check_merge(object: &[u8], second: &[u8]) {
    drop(recut_object::symbols(object));
    drop(recut_object::emission(object));
    drop(recut_object::unrepeatable(object));
    let parts = [object, second];
    let parts = &parts[..2 - usize::from(second.is_empty())];
    if let Ok(Merge::Done(merged)) = merge(parts, &|name| name.starts_with(b".")) {
        exports(&merged.object).unwrap();
    }
}
