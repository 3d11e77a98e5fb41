"""ray job submit -- python jobs/annotate.py JOB.yaml [any flag of `toolformer annotate`]"""

import sys

from toolformer_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["annotate", "--address", "auto", "--config", *sys.argv[1:]]))
