"""ray job submit -- python jobs/finetune.py JOB.yaml [any flag of `toolformer finetune`]"""

import sys

from toolformer_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["finetune", "--address", "auto", "--config", *sys.argv[1:]]))
