//! The targets of a call's depfile, and the arguments that write it again.

use bstr::BString;

use crate::depfile::Target;
use crate::msvc::ESCAPE;
use crate::path::default_output;
use crate::{Family, Invocation};

impl Invocation {
    /// The targets that this call's depfile names; none if it has no depfile.
    pub fn depfile_targets(&self, family: Family) -> Vec<Target> {
        let Some(depfile) = &self.depfile else {
            return Vec::new();
        };
        if !depfile.explicit_targets.is_empty() {
            return depfile.explicit_targets.clone();
        }
        let name = match family {
            Family::Gcc if depfile.forwarded => default_output(&self.source),
            _ => self.output.clone(),
        };
        vec![Target { name, quoted: true }]
    }

    /// Arguments that write this call's depfile, if it has one, to `path`.
    pub(crate) fn depfile_args(&self, family: Family, path: &[u8]) -> Vec<BString> {
        let Some(request) = &self.depfile else {
            return Vec::new();
        };
        let kind = if request.system_headers {
            "-MD"
        } else {
            "-MMD"
        };
        let mut args = vec![kind.into()];
        args.extend(request.phony_targets.then(|| "-MP".into()));
        args.extend(["-MF".into(), path.into()]);
        for target in self.depfile_targets(family) {
            let flag = if target.quoted { "-MQ" } else { "-MT" };
            args.extend([flag.into(), target.name]);
        }
        for arg in args.iter_mut().filter(|_| self.is_msvc_style) {
            *arg = [ESCAPE, arg].concat().into();
        }
        args
    }
}
