"""What one sentence embedding costs from a cold start, on whatever `torch` is in this environment.

Run it twice: the first run downloads the model.
"""

import resource
import subprocess
import sysconfig
import time


def main() -> None:
    start = time.perf_counter()
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    embedding = model.encode("How do I repair a garden hose?")
    seconds = time.perf_counter() - start
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    disk = subprocess.check_output(["du", "-sLm", sysconfig.get_path("purelib")], text=True)
    print(f"torch {torch.__version__} gives {embedding[:3]}")
    print(f"{seconds:.1f} s, {resident:.0f} MB resident, {disk.split()[0]} MB of packages")


if __name__ == "__main__":
    main()
