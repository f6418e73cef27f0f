"""A campaign's result as JUnit XML: a test for each case and for each claim."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rtctl.logbook.output import writing


def write_junit(out: Path, result: dict[str, Any]) -> None:
    tests = [("cases", case["name"], case["problem"]) for case in result["cases"]]
    tests += [
        ("claims", one["claim"], one["evidence"] if one["status"] != "passed" else None) for one in result["claims"]
    ]
    counts = {"tests": str(len(tests)), "failures": str(sum(failure is not None for *_, failure in tests))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=_printable(result["campaign"]), errors="0")
    for group, name, failure in tests:
        test = ElementTree.SubElement(suite, "testcase", classname=group, name=_printable(name))
        if failure is not None:
            ElementTree.SubElement(test, "failure", message=_printable(failure))
    with writing(out) as path:
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _printable(text: str) -> str:
    """XML cannot hold control characters."""
    return "".join(character if character.isprintable() else " " for character in text)
