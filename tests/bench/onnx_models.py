"""Write NAME.onnx for each model that models.py exported.

Usage: python -m tests.bench.onnx_models MODELS DIR
"""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tf2onnx import convert


def main(models: Path, out: Path) -> None:
    out.mkdir()
    for model in sorted(models.glob("*/model")):
        name = model.parent.name
        if name == "minilm":
            # ONNX Runtime runs this export, from PyTorch, faster than a conversion.
            shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), out / "minilm.onnx")
        else:
            sys.argv[1:] = ["--saved-model", str(model), "--opset", "18", "--output", str(out / f"{name}.onnx")]
            convert.main()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
