//! Checking what the cache would have delivered against a fresh compile.

use recut_object::Verdict;
use recut_protocol::{Ending, Outputs};

/// How `candidate` differs from what the plain compiler did, if it does.
pub fn difference(plain: &Ending, candidate: &Outputs) -> Option<String> {
    let plain = match plain {
        Ending::Succeeded(outputs) => outputs,
        Ending::Failed => return Some("the compiler fails".to_owned()),
        Ending::OutputUnreadable | Ending::Disturbed => return None,
    };
    if let Verdict::Different(how) = recut_object::compare(&plain.object, &candidate.object) {
        return Some(format!("the object is different: {how}"));
    }
    let others = [
        ("the depfile", plain.depfile == candidate.depfile),
        ("standard output", plain.stdout == candidate.stdout),
        ("standard error", plain.stderr == candidate.stderr),
    ];
    others
        .iter()
        .find(|(_, same)| !same)
        .map(|(what, _)| format!("{what} is different"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_output_is_compared() {
        let cached = Outputs {
            object: "object".into(),
            ..Outputs::default()
        };
        let against = |plain: Outputs| difference(&Ending::Succeeded(plain), &cached);
        assert_eq!(against(cached.clone()), None);
        assert!(
            against(Outputs {
                object: "other".into(),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(Outputs {
                depfile: Some("a: b".into()),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(Outputs {
                stderr: "warning".into(),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(difference(&Ending::Failed, &cached).is_some());
    }
}
