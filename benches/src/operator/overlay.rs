//! A folder of ATen headers that comes before the installed ones, and the two edits made in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files;

const TENSOR_BODY: &str = "ATen/core/TensorBody.h";

/// What PyTorch's generator adds for `softclip`: a header, the line that it sorts before, the text.
const INSERTIONS: [(&str, &str, &str); 7] = [
    (
        TENSOR_BODY,
        "  at::Tensor softmax(int64_t dim",
        "  at::Tensor softclip(const at::Scalar & limit) const;\n",
    ),
    (
        TENSOR_BODY,
        "// aten::softmax.int(",
        "// aten::softclip(Tensor self, Scalar limit) -> Tensor\n\
         inline at::Tensor Tensor::softclip(const at::Scalar & limit) const {\n    \
             return at::_ops::softclip::call(const_cast<Tensor&>(*this), limit);\n\
         }\n\n",
    ),
    (
        "ATen/core/aten_interned_strings.h",
        "_(aten, softmax) ",
        "_(aten, softclip) \\\n",
    ),
    (
        "ATen/Functions.h",
        "#include <ATen/ops/softmax.h>",
        "#include <ATen/ops/softclip.h>\n",
    ),
    (
        "ATen/Operators.h",
        "#include <ATen/ops/softmax_ops.h>",
        "#include <ATen/ops/softclip_ops.h>\n",
    ),
    (
        "ATen/MethodOperators.h",
        "#include <ATen/ops/softmax_ops.h>",
        "#include <ATen/ops/softclip_ops.h>\n",
    ),
    (
        "ATen/NativeFunctions.h",
        "#include <ATen/ops/softmax_native.h>",
        "#include <ATen/ops/softclip_native.h>\n",
    ),
];

const SQUARE_BEFORE: &str = "at::_ops::square::call(const_cast<Tensor&>(*this));";
const SQUARE_AFTER: &str = "at::_ops::mul_Tensor::call(const_cast<Tensor&>(*this), *this);";

pub struct Overlay {
    folder: PathBuf,
}

impl Overlay {
    /// Holds unedited copies from the start, so that an edit changes a header's text and not its path.
    pub fn create(folder: PathBuf, installed: &Path) -> Result<Self> {
        for (header, ..) in INSERTIONS {
            let text =
                files::read(&installed.join(header)).context("is libtorch-dev installed?")?;
            files::write(&folder.join(header), text)?;
        }
        Ok(Self { folder })
    }

    pub fn add_softclip(&self) -> Result<()> {
        files::copy_tree(&files::fixture("softclip"), &self.folder.join("ATen/ops"))?;
        for (header, anchor, text) in INSERTIONS {
            self.replace(header, anchor, &format!("{text}{anchor}"))?;
        }
        Ok(())
    }

    pub fn change_body_of_square(&self) -> Result<()> {
        self.replace(TENSOR_BODY, SQUARE_BEFORE, SQUARE_AFTER)
    }

    fn replace(&self, header: &str, old: &str, new: &str) -> Result<()> {
        let path = self.folder.join(header);
        let text = files::read_text(&path)?;
        let (before, after) = text
            .split_once(old)
            .with_context(|| format!("this version of {header} has no `{old}`"))?;
        files::write(&path, [before, new, after].concat())
    }
}
