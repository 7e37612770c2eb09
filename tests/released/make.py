"""Make a release's fixtures: its pickles, its saved files, and what it says of each object.

With that release installed, and from outside this repository:

    PYTHONPATH=RELEASE:REPOSITORY python -m tests.released.make format-3

Fixtures that are already there stay as they are.
"""

import json
import pickle
import sys
from pathlib import Path

from autograd_lite import bayes, nn

from .specimens import observe, plain, specimens

if __name__ == "__main__":
    folder, seen = Path(__file__).with_name(sys.argv[1]), {}
    folder.mkdir()
    for name, thing in specimens().items():
        pickled = pickle.dumps(thing)
        (folder / f"{name}.pickle").write_bytes(pickled)
        seen[f"{name}.pickle"] = plain(observe(pickle.loads(pickled)))
        if isinstance(thing, nn.Model):
            nn.save(thing, folder / f"{name}.npz")
            seen[f"{name}.npz"] = plain(observe(nn.load(folder / f"{name}.npz", like=thing)))
        elif isinstance(thing, bayes.Posterior):
            thing.save(folder / f"{name}.npz")
            loaded = bayes.load(folder / f"{name}.npz", like=thing.model)
            seen[f"{name}.npz"] = plain(observe(loaded))
    lines = [f"{json.dumps(name)}: {json.dumps(item)}" for name, item in seen.items()]
    (folder / "seen.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
