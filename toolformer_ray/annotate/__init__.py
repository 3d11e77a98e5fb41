"""The paper's section 2. `annotator` cuts a document into windows, and `trial` takes a tool through each step:

- Sampling API calls: `prompts` and `sampling`, or a tool's own proposals.
- Executing API calls: `execution`.
- Filtering API calls: `losses` and `filtering`.

`guided` adds guards between them: `prose`, `repeats`, `choose`, and the tool's own from `toolformer_ray.text.evidence`.
"""
