"""Text to text, with a pretrained T5 as the policy."""
