//! `recut config`: each setting, and where it came from.

use recut_settings::Settings;

use super::output::Output;

pub fn show(settings: &Settings, out: &mut Output) {
    if let Some(file) = &settings.file {
        let remark = if file.exists() {
            ""
        } else {
            " (does not exist)"
        };
        out.line(format_args!("# Settings file: {}{remark}", file.display()));
    }
    for shown in &settings.shown {
        let assignment = format!("{} = {:?}", shown.key, shown.value);
        out.line(format_args!("{assignment:<39} # {}", shown.origin));
    }
    for remark in &settings.remarks {
        out.line(format_args!("# {remark}"));
    }
}
