"""The fine-tune job: C* in, a transformers folder out."""
