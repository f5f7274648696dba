"""`--cut`: long spans to clips of one length, or to shots."""
