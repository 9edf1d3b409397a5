"""What is kept on disk: models, label answers and folders of results."""
