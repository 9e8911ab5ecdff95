"""``gpu-dfrb demo``: a useless clustering wins on raw purity and loses on divergence."""

import random
import shlex
import textwrap
from argparse import Namespace
from collections.abc import Sequence

from gpu_dfrb.cli import analyse
from gpu_dfrb.cli.parser import build_parser
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.output import replacing

_TOPICS = ("arts", "health", "science", "sport", "travel")
_N_DOCUMENTS = 500


def _sample_files() -> dict[str, bytes]:
    chance = random.Random(0).random  # The one method whose output Python keeps fixed.
    topics = [int(chance() ** 1.5 * len(_TOPICS)) for _ in range(_N_DOCUMENTS)]

    def noisy(share_right: float) -> list[int]:
        return [t if chance() < share_right else int(chance() * len(_TOPICS)) for t in topics]

    labellings: dict[str, Sequence[object]] = {
        "truth.txt": [_TOPICS[topic] for topic in topics],
        "good.txt": noisy(0.8),
        "weak.txt": noisy(0.35),
        "useless.txt": range(_N_DOCUMENTS),
    }
    return {
        name: "".join(f"doc{n} {label}\n" for n, label in enumerate(labels)).encode()
        for name, labels in labellings.items()
    }


def run(options: Namespace) -> int:
    files = {options.folder / name: content for name, content in _sample_files().items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and is not the demo's. Give the demo another folder.")
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {options.folder}: {error.strerror}. Name another folder."
        ) from None
    for path, content in files.items():
        with replacing(path) as file:
            file.write(content)
    truth, *clusterings = map(str, files)
    command = ["score", *clusterings, "--truth", truth, "-m", "purity", "-m", "nmi"]
    print(f"Wrote {_N_DOCUMENTS} made-up documents' topics and three clusterings of them.\n")
    lines = textwrap.wrap(shlex.join(command), 66, break_long_words=False, break_on_hyphens=False)
    print("$ gpu-dfrb", " \\\n    ".join(lines), end="\n\n")
    status = analyse.run(build_parser().parse_args(command))
    print(
        "\n'useless' gives every document its own cluster. Its purity is a perfect 1, but\n"
        "so is that of any random clustering with the same sizes. So its divergence is 0,\n"
        "and it ranks last."
    )
    return status
