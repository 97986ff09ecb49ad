"""Runs `csj` as a user does."""

import subprocess
import sys


def csj(*words: object, code: int = 0) -> None:
    command = [sys.executable, "-m", "csj_ray", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != code:
        sys.exit(f"csj {words[0]} failed:\n{done.stdout}{done.stderr}")
