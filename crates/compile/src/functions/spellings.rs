//! Checks the two objects for names and strings that reduced text may spell differently.

use bstr::ByteSlice;
use recut_object::patch::{Base, Resolution};
use recut_protocol::CompiledFunction;
use recut_slicer::{Edit, has_unstable_signature};
use recut_splice::Refusal;

use super::plan::Plan;
use crate::prepared::refuse;

/// How Clang spells a type without a name: by its line and its column.
const POSITIONS: [&str; 5] = [
    "(lambda at ",
    "(unnamed struct at ",
    "(unnamed class at ",
    "(unnamed union at ",
    "(unnamed enum at ",
];

/// The checks of a slice hit, on all that is to stay.
pub fn check_base(object: &[u8], base: &Base, plan: &Plan, edit: &Edit) -> Result<(), Refusal> {
    let kept = base
        .definitions()
        .filter(|it| !plan.stale.contains(it) && !base.is_initialiser(*it));
    let unused = edit.unused_functions();
    if let Some(name) = kept
        .map(|it| base.name(it))
        .find(|name| edit.guard.objects_to(name, false) || unused.iter().any(|it| it.matches(name)))
    {
        return refuse(format!("its symbol {} may differ", name.as_bstr()));
    }
    let has_position = |mark| recut_object::program_holds(object, mark).unwrap_or(true);
    match edit.guard.respelled(object) {
        Some(signature) => refuse(format!(
            "the signature `{}` may read differently",
            signature.as_bstr()
        )),
        None if POSITIONS.iter().any(|it| has_position(it.as_bytes())) => {
            refuse("it names a type by its position")
        }
        None => Ok(()),
    }
}

/// Reduced text has other columns, and other first mentions of types, which GCC's signatures follow.
pub fn check_constants(resolution: &Resolution, plan: &Plan) -> Result<(), Refusal> {
    let is_doubtful = |text: &&[u8]| {
        let is_signature = |it: &CompiledFunction| {
            text.contains_str(format!(
                "{}(",
                it.name.rsplit("::").next().unwrap_or_default()
            ))
        };
        let arguments = text.split_once_str(" [with ").map(|it| it.1);
        has_unstable_signature(text)
            || POSITIONS.iter().any(|it| text.contains_str(it))
            || arguments.is_some_and(|it| it.contains(&b'<'))
            || arguments.is_none()
                && text.contains(&b'<')
                && text.contains(&b'>')
                && plan.functions.iter().any(is_signature)
    };
    match resolution.new_constants().find(is_doubtful) {
        Some(text) => refuse(format!(
            "`{}` may be spelled differently",
            text.trim_end_with(|it| it == '\0').as_bstr()
        )),
        None => Ok(()),
    }
}
