"""Files and Hub data sets read into `datasets` objects, and the collators and samplers that batch them."""
