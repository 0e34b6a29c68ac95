"""Usage: count_tests.py FOLDER

Prints how many cases passed, and how many failed, in the test.xml reports under the folder.
A skipped case is neither.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: Path) -> None:
    passed = failed = 0
    for report in folder.rglob("test.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            marks = {child.tag for child in case}
            if marks & {"failure", "error"}:
                failed += 1
            elif "skipped" not in marks and case.get("status") != "notrun":
                passed += 1
    print(passed, failed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
