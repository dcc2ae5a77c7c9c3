"""Formats junit.xml: one test suite per case, and one test case per check."""

import re
from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from simbridge.regression.suite_manifest import SuiteManifest

_INVALID_XML_CHARACTER = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def format_junit_xml(manifest: SuiteManifest, wall_s_by_case: Mapping[str, float]) -> str:
    """Format the checks of `manifest` as JUnit XML, with the times in `wall_s_by_case`."""
    root = Element("testsuites", name=manifest["name"])
    test_suites: dict[str, Element] = {}
    for check in manifest["checks"]:
        case = check["case"]
        if case not in test_suites:
            wall_s = wall_s_by_case.get(case, 0.0)
            test_suites[case] = SubElement(root, "testsuite", name=case, time=f"{wall_s:.3f}")
        test_case = SubElement(
            test_suites[case], "testcase", classname=f"{manifest['name']}.{case}", name=check["text"]
        )
        if check["passed"]:
            SubElement(test_case, "system-out").text = check["detail"]
        else:
            tag = "error" if check["kind"] == "error" else "failure"
            SubElement(test_case, tag, message=check["detail"], type=check["kind"]).text = "\n".join(
                f"seed {run['seed']}: {run['detail']}\n  {run['command']}" for run in check["failures"]
            )
    for element in (root, *test_suites.values()):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    document = ElementTree.tostring(root, encoding="unicode", xml_declaration=False)
    return _INVALID_XML_CHARACTER.sub("\ufffd", document) + "\n"
