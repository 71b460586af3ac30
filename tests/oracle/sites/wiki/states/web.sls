apache2:
  pkg.installed

no-status-page:
  apache_module.disabled:
    - name: status

/etc/apache2/conf-available/wiki.conf:
  file.managed:
    - contents: Alias /wiki /var/www/pages

wiki-conf:
  apache_conf.enabled:
    - name: wiki

serve-cgi-bin:
  apache_conf.disabled
