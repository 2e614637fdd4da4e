from towpath_store.files.job_path import delivered_names


def test_a_tasks_file_loses_its_folder_unless_its_name_is_taken():
    short = {"outputs/Report.md": "Report.md", "tasks/1/charts/a.png": "charts/a.png", "tasks/1/charts/b": "charts/b"}
    whole = ["tasks/1/report.md", "tasks/1/data", "tasks/2/data/x.csv"]
    assert delivered_names([*short, *whole]) == short | {path: path for path in whole}
