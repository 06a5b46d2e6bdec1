<?xml version="1.0" encoding="UTF-8"?>
<checkstyle version="9.3">
</checkstyle>
