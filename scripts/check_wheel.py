"""Install gpcore in a clean environment outside the checkout, and run it there.

With no argument a wheel is built and installed. An argument is any other source that pip takes,
such as a git URL.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(program: str, *arguments: str | Path) -> None:
            subprocess.run([folder / "env" / "bin" / program, *arguments], cwd=folder, check=True)

        venv.create(folder / "env", with_pip=True)
        if not (sources := sys.argv[1:]):
            run("pip", "wheel", "--quiet", "--no-deps", CHECKOUT)
            sources = [str(wheel) for wheel in folder.glob("*.whl")]
        run("pip", "install", "--quiet", "--constraint", CHECKOUT / "requirements.lock", *sources)
        run("gpcore", "reproduce", "--quick")
        rows = (f"{a},{b},{a * b + 3}\n" for a in range(1, 9) for b in range(1, 9))
        (folder / "table.csv").write_text("a,b,y\n" + "".join(rows))
        run("gpcore", "fit", "table.csv", "--out", "model.json")
        run("gpcore", "similarity", "car", "automobile")  # from the WordNet that is shipped
        if not any(folder.glob("env/lib/*/site-packages/gpcore/words/WORDNET-LICENSE")):
            sys.exit("The installed gpcore lacks WordNet's licence.")
        for made in (
            "model.json",
            "results/figures/alignment/claims.csv",
            "results/figures/similarity/claims.csv",
        ):
            if not (folder / made).is_file():
                sys.exit(f"The installed gpcore did not write {made}.")
    print("The installed package runs outside the checkout.")


if __name__ == "__main__":
    main()
