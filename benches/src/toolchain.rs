//! The compilers to run.

use std::process::Command;

use anyhow::{Context, Result};

/// A C driver, and the C++ driver that goes with it.
#[derive(Clone)]
pub struct Toolchain {
    pub c: String,
    pub cxx: String,
}

/// Parts of a driver's name, for C and for C++. `cc` comes last, as `gcc` contains it.
const DRIVERS: [(&str, &str); 3] = [("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];

impl Toolchain {
    /// From the name or path of either driver.
    pub fn parse(driver: &str) -> Result<Self> {
        let (folder, name) = driver.split_at(driver.rfind('/').map_or(0, |slash| slash + 1));
        let renamed = |from, to| format!("{folder}{}", name.replacen(from, to, 1));
        let toolchain = DRIVERS.into_iter().find_map(|(c, cxx)| {
            if name.contains(cxx) {
                Some(Self {
                    c: renamed(cxx, c),
                    cxx: driver.into(),
                })
            } else {
                name.contains(c).then(|| Self {
                    c: driver.into(),
                    cxx: renamed(c, cxx),
                })
            }
        });
        toolchain.context("expected a name such as gcc, g++-12 or clang-19")
    }

    pub fn chosen_or_gcc_and_clang(chosen: &[Self]) -> Result<Vec<Self>> {
        if !chosen.is_empty() {
            return Ok(chosen.to_vec());
        }
        // Debian installs `clang-19` without `clang`.
        let clang = (14..=30)
            .rev()
            .map(|version| format!("clang-{version}"))
            .chain(["clang".into()])
            .find(|name| Command::new(name).arg("--version").output().is_ok())
            .context("no Clang on PATH: install it, or choose compilers with --compiler")?;
        Ok(vec![Self::parse("gcc")?, Self::parse(&clang)?])
    }
}

pub fn split_flags(flags: &str) -> Result<Vec<String>> {
    shlex::split(flags).with_context(|| format!("unbalanced quotes in: {flags}"))
}

#[cfg(test)]
mod tests {
    use super::Toolchain;

    #[test]
    fn either_driver_names_the_other() {
        for (c, cxx) in [
            ("gcc", "g++"),
            ("clang-19", "clang++-19"),
            ("/gcc/bin/cc", "/gcc/bin/c++"),
        ] {
            assert_eq!(Toolchain::parse(c).unwrap().cxx, cxx);
            assert_eq!(Toolchain::parse(cxx).unwrap().c, c);
        }
        assert!(Toolchain::parse("rustc").is_err());
    }
}
