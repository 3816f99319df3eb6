# For tables: common units for all columns, if that validates better.
_target_: acdl.features._columns.StandardColumns
