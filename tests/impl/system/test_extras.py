import re
import tomllib
from pathlib import Path

from grl_impl.system.extras import PACKAGES


def test_the_packages_to_install_are_those_of_each_extra():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = {name: needs for name, needs in project["optional-dependencies"].items() if name != "all"}
    assert {name: tuple(re.split("[<>=]", need)[0] for need in needs) for name, needs in extras.items()} == PACKAGES
