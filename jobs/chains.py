"""ray job submit -- python jobs/chains.py JOB.yaml [any flag of `toolformer chains`]"""

import sys

from toolformer_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["chains", "--address", "auto", "--config", *sys.argv[1:]]))
