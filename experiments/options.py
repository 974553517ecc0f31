"""The flags that several scripts share."""

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "As for `hcjax train`.")
WORKDIR = flags.DEFINE_string("workdir", "runs", "Keeps what is done, and the results.")
SEEDS = flags.DEFINE_list("seeds", ["0", "1", "2"], "A run for each.")
PUBLISH = flags.DEFINE_bool("publish", False, "Write the tables into docs/results.")
