"""The topics into which --help and the page of flags divide the flags of a build."""

INPUT, CORPORA, TOKENIZING, CLEANING, RECORDS = "input", "corpora", "tokenizing", "cleaning", "records"
TASKS, OUTPUT, SCHEDULING, RUNNING = "tasks", "output", "scheduling", "running"

# The manifest lists its settings in this order too.
TOPICS = {
    INPUT: "Which files are read, and how their rows and fields are found.",
    CORPORA: "How the corpora of a config file are mixed.",
    TOKENIZING: "Which vocabulary is used or learned, and its special tokens.",
    CLEANING: "How text is rewritten, and which training rows are dropped or held out.",
    RECORDS: "How long a record is, what it holds, and how records are shuffled.",
    TASKS: "The flags that only one task takes.",
    OUTPUT: "Where the dataset is written, and in which format.",
    SCHEDULING: "How a dataset grows run by run, and when a run should fail.",
    RUNNING: "Config files, logs and the runner.",
}
