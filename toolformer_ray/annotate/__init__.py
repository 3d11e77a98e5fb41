"""The method of the paper's section 2: propose calls, execute them, and score the loss triple."""
