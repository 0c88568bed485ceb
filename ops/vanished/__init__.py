"""`wdtsync vanished`: lists the orders that the ERP may have deleted, and lets a person decide about them."""
