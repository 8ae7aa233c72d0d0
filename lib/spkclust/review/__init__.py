"""What people say of a state: corrections and their undoing, cuts, forgetting, the queue and audits."""
