"""`wdtsync close`: a period's figures as a workbook, with the evidence that they are complete."""
