"""Arrays, folders of images and files of many pages, as videos."""
