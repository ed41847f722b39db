"""From a table to a fitted pipeline: recipes, splits, and the pipeline that a model file holds."""

# Released pickles look for these here.
from cvxreg.pipeline.table import Calibration as Calibration
from cvxreg.pipeline.table import TablePipeline as TablePipeline
from cvxreg.pipeline.table import Training as Training
