"""How much ordinary build output the masking hides. usage: masking.py FOLDER...

The logs are taken to hold no secret, so every line that changes is a false mask. Each such line is printed.
"""

import sys
from pathlib import Path

from ebmend.masking import Masker

# What a cluster's user may have set, so that the parts of these values are looked for too.
ENVIRONMENT = {
    "LM_LICENSE_FILE": "27000@licence1.example.org:27001@licence2.example.org:/opt/intel/licenses/site.lic",
    "DB_PASSWORD": "correct horse battery staple",
    "API_TOKEN": "test" + "Qx7Lm2Pw9Zk4" * 3,
    "CHAT_WEBHOOK": "https://chat.example.org/hooks/Qx7Lm2Pw9Zk4Rt6Yb1",
}


def main(folders: list[str]) -> None:
    masker, lines, changed = Masker(ENVIRONMENT), 0, 0
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*")) if path.is_file()]
    for path in files:
        data = path.read_bytes()
        lines += data.count(b"\n")
        for before, after in zip(data.split(b"\n"), masker.data(data).split(b"\n"), strict=False):
            if before != after:
                changed += 1
                at = after.find(b"***")
                print(f"{path}: {before[max(at - 60, 0) : at + 60].decode(errors='replace')}")
    print(f"{changed:,} of {lines:,} lines in {len(files):,} files were changed")


if __name__ == "__main__":
    main(sys.argv[1:])
