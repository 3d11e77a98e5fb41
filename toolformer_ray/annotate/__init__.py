"""The paper's section 2. A `trial` takes one tool through its steps on one window:

- Sampling API calls: `propose/`.
- Executing API calls: `execution`.
- Filtering API calls: `losses` and `filtering`.

`guided` adds `guards/` between them. `scan` does all that needs no model, and `annotator` does the rest.
"""
