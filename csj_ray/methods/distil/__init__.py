"""Distillation: any backbone learns to give the features of any teacher."""
