"""From a user's files to a model of the table, and its errors. The commands call this, and a model file holds it."""

# Released pickles look for these here.
from cvxreg.pipeline.table import Calibration as Calibration
from cvxreg.pipeline.table import TablePipeline as TablePipeline
from cvxreg.pipeline.table import Training as Training
