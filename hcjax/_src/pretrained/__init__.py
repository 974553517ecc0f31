"""The stage before every module: what pretrained models say of words and pixels."""
