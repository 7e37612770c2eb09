"""Compiles each .py file that has a .pxd with Cython. If that fails, the wheel is plain Python."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = Path("autograd_lite")
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # annotations are for readers; the C types are in the .pxd files
    "infer_types": False,  # a float that became a C double would lose its identity
    "nonecheck": True,
    "auto_pickle": False,
}
SETUP = f"""
from Cython.Build import cythonize
from pathlib import Path
from setuptools import setup

sources = [str(path.with_suffix(".py")) for path in Path({str(PACKAGE)!r}).rglob("*.pxd")]
setup(packages=[], ext_modules=cythonize(sources, compiler_directives={DIRECTIVES!r}))
"""


class OptionalBuild(BuildHookInterface):
    """Each module that has a .pxd file is compiled, or none is: they share C layouts."""

    def initialize(self, version, build_data):
        self.folder = Path(tempfile.mkdtemp())  # so that no C is ever written into the checkout
        if version == "editable":  # an edit must always take effect
            return
        shutil.copytree(Path(self.root, PACKAGE), self.folder / PACKAGE)
        (self.folder / "setup.py").write_text(SETUP, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "setup.py", "build_ext", "--inplace", f"--parallel={os.cpu_count()}"],
            cwd=self.folder,
            env=os.environ | {"CFLAGS": f"-O2 -g0 {os.environ.get('CFLAGS', '')}"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            message = f"The core was not compiled, and will run as plain Python:\n{done.stderr}"
            if os.environ.get("CIBUILDWHEEL"):  # a published wheel must not be slow by accident
                raise RuntimeError(message)
            self.app.display_warning(message)
            return
        for module in (self.folder / PACKAGE).rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")):
            build_data["force_include"][str(module)] = module.relative_to(self.folder).as_posix()
        build_data.update(infer_tag=True, pure_python=False)

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(self.folder, ignore_errors=True)
